# Slices, ranges and comprehensions against what Python gives, and linear algebra against closed forms.
solver: {dt: 0.25, until: 2}
params:
  v: [10, 11, 12, 13, 14]
  m: [[1, 2], [3, 4], [5, 6]]
  n: 100
  # The second difference, whose determinant is n + 1.
  band: "[[if(i == j, 2, -(abs(i - j) == 1)) for j in range(n)] for i in range(n)]"
define:
  tail_sum: {args: [all, from], node: "sum(all[from:])"}
  plus_i: {args: [x], node: x + i}
variables: {kept: "fill(0, 3)"}
signals:
  i: 1000
  turn: [[cos(t), -sin(t)], [sin(t), cos(t)]]
  counts: "[integrator(k) for k in range(3)]"
agents:
  crowd:
    count: 3
    signals:
      own: solve([[0, 1], [id + 1, 0]], [k * id for k in [1, 2]])
tree:
  set: {kept: "[det(k * turn) for k in range(3)]"}
expect:
  - always: norm(v[1:3] - [11, 12]) + norm(v[:-3] - [10, 11]) + norm(v[::2] - [10, 12, 14]) == 0
  - always: norm(v[::-2] - [14, 12, 10]) + norm(v[3:0:-1] - [13, 12, 11]) + norm(v[:] - v) == 0
  - always: norm(m[1:] - [[3, 4], [5, 6]]) + norm(m[::-2] - [[5, 6], [1, 2]]) == 0
  - always: norm(range(3) - [0, 1, 2]) + norm(range(5, -1, -4) - [5, 1]) == 0
  - always: linspace(0.1, 0.3, 7)[6] == 0.3 and linspace(t, 9, 1)[0] == t and linspace(0, t, 3)[1] == t / 2
  - always: norm(concat(m[:1], [7, 8], eye(2)) - [[1, 2], [7, 8], [1, 0], [0, 1]]) == 0
  - always: norm(diag(m) - [1, 4]) + norm(outer([1, 2], [3, 4, 5])[1] - [6, 8, 10]) == 0
  - always: norm([sum(r) for r in m] - [3, 7, 11]) + norm([tail_sum(v, k) for k in [3, 4]] - [27, 14]) == 0
  - always: norm([plus_i(i) for i in range(2)] - [1000, 1001]) == 0
  - always: norm([i for i in [i, 2]] - [1000, 2]) + norm(counts - t * range(3)) == 0
  - always: norm(kept - [0, 1, 4]) + norm(inv(turn) - transpose(turn)) < 1e-14
  - always: norm(dot(turn, solve(turn, transpose(m))) - transpose(m)) < 1e-14
  - always: norm(crowd[2].own - [4 / 3, 2]) < 1e-15
  - always: det([[1, 2, 3], [4, 5, 6], [7, 8, 9]] * (0.1 + t)) == 0 and det(0 * turn) == 0
  - always: abs(det(band) - (n + 1)) < 1e-10
  - always: norm(solve(band, fill(t, n)) - [t * k * (n + 1 - k) / 2 for k in range(1, n + 1)]) < 1e-8
  - always: norm(lookup2([-1, 0.5, 9], t, [0, 1], [0, 1], [[1, 2], [3, 6]]) - [1, 2, 3] * (1 + min(t, 1))) == 0
