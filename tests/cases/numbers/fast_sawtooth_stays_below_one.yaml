# (1000 t) % 1 is a sawtooth from 0 to 1 with a mean of 1/2, so its integral over whole teeth is t / 2.
#! tol 1e-5
#= t,area
#= 10,5
#= 20,10
solver: {method: auto, dt: 10, until: 300, stop_when: t >= 20}
signals:
  area: integrator((1000 * t) % 1)
