# pwm is 1 for 0.3 of each millisecond, for ever at the same pace, so its integral is 0.3 t on every row.
#! tol 1e-5
#= t,on
#= 20,6
solver: {method: auto, dt: 10, until: 200, stop_when: t >= 20}
signals:
  on: integrator(pwm(0.3, 0.001))
