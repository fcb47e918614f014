# An arm with a mass at the end of each link falls with its motors off. `q` holds the shoulder's angle
# from the horizontal, and the elbow's from the upper link: mass(q) q'' = -coriolis - gravity.
title: A two-link arm that swings freely
solver: {method: rk45, rtol: 1e-10, atol: 1e-12, dt: 0.01, until: 6}
params:
  m: [2, 1]     # kg
  l: [1, 0.8]   # m
  g: 9.81
signals:
  distal: m[1] * l[1]^2
  coupling: m[1] * l[0] * l[1] * cos(q[1])
  proximal: sum(m) * l[0]^2
  mass:
    - [proximal + distal + 2 * coupling, distal + coupling]
    - [distal + coupling, distal]
  coriolis: m[1] * l[0] * l[1] * sin(q[1]) * [-w[1] * (2 * w[0] + w[1]), w[0]^2]
  gravity: g * [sum(m) * elbow.x + m[1] * forearm.x, m[1] * forearm.x]
  w: integrator(solve(mass, -coriolis - gravity))
  q: integrator(w, initial=[-0.6, 0.5])

  elbow: l[0] * [cos(q[0]), sin(q[0])]
  forearm: l[1] * [cos(sum(q)), sin(sum(q))]
  hand: elbow + forearm
  energy: dot(w, dot(mass, w)) / 2 + g * dot(m, [elbow.y, hand.y])
record: [q, hand, energy]
plots:
  - {y: q, title: The angles of the shoulder and the elbow (rad)}
  - {x: hand.x, y: hand.y, title: The path of the hand (m)}
expect:
  - always: abs(energy - g * (3 * sin(-0.6) + 0.8 * sin(-0.1))) < 1e-7
  - always: abs(det(mass) - m[1] * (l[0] * l[1])^2 * (m[0] + m[1] * sin(q[1])^2)) < 1e-12
  # From SciPy's DOP853, on two masses in Cartesian coordinates with the links as constraints.
  - finally: norm(hand - [-1.023587987068, -1.415741087143]) < 1e-6
