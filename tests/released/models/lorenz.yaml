title: The Lorenz attractor
solver: {dt: 0.001, until: 40}
params: {sigma: 10, rho: 28, beta: 8 / 3}
signals:
  x: integrator(sigma * (y - x), initial=1)
  y: integrator(x * (rho - z) - y, initial=1)
  z: integrator(x * y - beta * z, initial=1)
plots:
  - [x, y]
  - [z]
  - {x: x, y: z}
expect:
  # From SciPy's DOP853 method at a relative tolerance of 1e-13.
  - {always: abs(x + 8.17349993) < 1e-6, from: 2, to: 2}
  # It stays on the attractor, and keeps changing wings.
  - {always: 0 < z < 50 and abs(x) < 21, from: 1}
  - {whenever: x > 10 and t < 30, eventually: x < -10}
