solver: {dt: 0.01, until: 4}
signals:
  u: t - 2
expect:
  - always: gain(u, k=3) == u + u + u
  - always: abs(deadband(u, -0.5, 1) - if(u > 1, u - 1, if(u < -0.5, u + 0.5, 0))) < 1e-15
  - always: quantize(u, 0.25) % 0.25 == 0 and abs(quantize(u, 0.25) - u) <= 0.125
  - always: abs(wrap(7 * u) - atan2(sin(7 * u), cos(7 * u))) < 1e-13
  - always: wrap(370, 0, 360) == 10 and wrap(pi) == -pi
  - always: abs(angle(3 * [cos(u), sin(u)]) - u) < 1e-14
  - always: norm(rotate([2, 0], u) - 2 * [cos(u), sin(u)]) < 1e-15
  - always: abs(cross([2, 0], [cos(u), sin(u)]) - 2 * sin(u)) < 1e-15
  - always: norm(cross([1, 2, 3], [4, 5, 6]) - [-3, 6, -3]) == 0
  - always: abs(lookup(u, xs=[-1, 0, 1], ys=[1, 0, 1]) - min(abs(u), 1)) < 1e-15
  - always: sum(abs(dot(transpose([[1, 2], [3, 4]]), [[1, 0], [1, 1]]) - [[4, 3], [6, 4]])) == 0
