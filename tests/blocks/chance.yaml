# The bounds are over four standard deviations of the mean of 100,000 draws.
solver: {method: euler, dt: 0.00001, until: 1}
signals:
  u: random(2, 4)
  n: noise(std=2, mean=1)
  pair: random([0, 0], 1)
expect:
  - always: 2 <= u < 4
  - finally: abs(integrator(u) - 3) < 0.008 and abs(integrator((u - 3)^2) - 1 / 3) < 0.004
  - finally: abs(integrator(n) - 1) < 0.03 and abs(integrator((n - 1)^2) - 4) < 0.08
  - finally: abs(integrator(chance(0.25)) - 0.25) < 0.006
  - finally: abs(integrator((pair.x - 0.5) * (pair.y - 0.5))) < 0.0012
