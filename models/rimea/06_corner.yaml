# Twenty people go round a corner, and none through a wall.
title: "RiMEA 6: a corner"
solver: {method: euler, dt: 0.05, until: 40, stop_when: left == 0}
floor: POLYGON ((0 0, 12 0, 12 12, 10 12, 10 2, 0 2, 0 0))
areas:
  start: POLYGON ((0 0, 6 0, 6 2, 0 2, 0 0))
  out: POLYGON ((10 11, 12 11, 12 12, 10 12, 10 11))
agents:
  crowd:
    count: 20
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(start))
      cuts_corner: pos.x < 10 and pos.y > 2
signals:
  left: sum(crowd.id >= 0)
results:
  time: t
expect:
  - never: sum(crowd.cuts_corner)
  - finally: left == 0
