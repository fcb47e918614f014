# 150 people pass from one room through a corridor of 1 m into another, and out by a door of 1 m.
# The corridor limits the flow, so there must be a queue before it and none before the door.
title: "RiMEA 12: two bottlenecks"
solver: {method: euler, dt: 0.05, until: 200, stop_when: left == 0}
floor: >
  POLYGON ((0 0, 10 0, 10 4.5, 15 4.5, 15 0, 25 0, 25 4.5, 26 4.5, 26 5.5, 25 5.5, 25 10, 15 10,
  15 5.5, 10 5.5, 10 10, 0 10, 0 0))
areas:
  start: POLYGON ((0 0, 5 0, 5 10, 0 10, 0 0))
  before_corridor: POLYGON ((8 4, 10 4, 10 6, 8 6, 8 4))
  before_door: POLYGON ((23 4, 25 4, 25 6, 23 6, 23 4))
  out: POLYGON ((25.5 4.5, 26 4.5, 26 5.5, 25.5 5.5, 25.5 4.5))
agents:
  crowd:
    count: 150
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(start))
    record: []
signals:
  left: sum(crowd.id >= 0)
  at_corridor: density(before_corridor)
  at_door: density(before_door)
results:
  most_at_corridor: peak(at_corridor)
  most_at_door: peak(at_door)
plots:
  - [at_corridor, at_door]
  - {density: [crowd]}
expect:
  - {always: at_corridor > 3, from: 20, to: 50}
  - always: at_door <= 2
  - finally: left == 0
