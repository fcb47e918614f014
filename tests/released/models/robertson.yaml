# Robertson's chemical kinetics, whose rates differ by nine orders of magnitude. An explicit method
# blows up at this step (try `--method rk4`); an implicit one does not.
title: Robertson's stiff kinetics
solver: {method: trapezoid, dt: 0.005, until: 40}
signals:
  slow: 0.04 * a
  medium: 1e4 * b * c
  fast: 3e7 * b^2
  a: integrator(medium - slow, initial=1)
  b: integrator(slow - medium - fast)
  c: integrator(fast)
record: [a, b, c]
plots:
  - {y: [a, c], title: The reactant and the product}
  - {y: b, title: The intermediate}
expect:
  - always: abs(a + b + c - 1) < 1e-10
  # From SciPy's Radau method at a relative tolerance of 1e-12.
  - finally: abs(a - 0.71582707) < 1e-6 and abs(b - 9.1855348e-6) < 1e-10
