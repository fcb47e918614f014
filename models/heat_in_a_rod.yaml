# The heat equation on `n` cells of a rod whose ends are held at 0. It starts as a sum of two sine
# waves. Each dies away at its own rate, so the ripple is gone long before the bulge.
title: Heat in a rod
solver: {method: stiff, rtol: 1e-8, dt: 0.002, until: 0.2}
params:
  n: 49
  dx: 1 / (n + 1)
  places: linspace(dx, 1 - dx, n)
  waves: [1, 5]
  heights: [1, 0.5]
  shapes: "[sin(k * pi * places) for k in waves]"
signals:
  padded: concat(0, u, 0)
  u: integrator((padded[:-2] - 2 * u + padded[2:]) / dx^2, initial=dot(heights, shapes))
  probes: "[u[floor(share * n)] for share in [0.1, 0.3, 0.5]]"
record: [probes]
plots:
  - {y: probes, title: "The temperature at 0.1, 0.3 and 0.5 of the length"}
  - {y: sum(u) * dx, title: The heat in the rod}
expect:
  # The closed form for these cells, and that of the rod itself.
  - always: max(abs(u - dot(heights * exp(-(2 / dx * sin(waves * pi * dx / 2))^2 * t), shapes))) < 1e-7
  - always: max(abs(u - dot(heights * exp(-(waves * pi)^2 * t), shapes))) < 5 * dx^2
