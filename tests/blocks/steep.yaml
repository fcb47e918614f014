# Newton's method near 0, where a root's slope is endless.
solver: {method: trapezoid, dt: 0.1, until: 5}
signals:
  golden: 1 + sqrt(golden)
  tank: integrator(-sqrt(tank), initial=1, lower=0)
expect:
  - always: abs(golden - (3 + sqrt(5)) / 2) < 1e-12
  - always: abs(tank - max(1 - t / 2, 0)^2) < 1e-7
