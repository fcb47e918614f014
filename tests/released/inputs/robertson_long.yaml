# Robertson's kinetics to their end. The solver's steps grow from microseconds to hours.
title: Robertson's kinetics under error control
solver: {method: auto, dt: 4, until: 4e5}
signals:
  slow: 0.04 * a
  medium: 1e4 * b * c
  fast: 3e7 * b^2
  a: integrator(medium - slow, initial=1)
  b: integrator(slow - medium - fast)
  c: integrator(fast)
  record: [a, b, c]
plots:
  - {y: [a, b, c], log: [x, y], x_label: time (s), y_label: concentration}
expect:
  - always: abs(a + b + c - 1) < 1e-10
  # From SciPy's Radau method at a relative tolerance of 1e-12.
  - finally: abs(a - 4.9382745e-3) < 1e-8 and abs(b - 1.9849941e-8) < 1e-12
