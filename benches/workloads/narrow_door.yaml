# 80 people pass a door of 0.5 m.
solver: {method: euler, dt: 0.05, until: 400, stop_when: left == 0}
floor: >
  POLYGON ((0 0, 10 0, 10 4.75, 10.2 4.75, 10.2 2, 13 2, 13 8, 10.2 8, 10.2 5.25, 10 5.25, 10 10,
  0 10, 0 0))
areas:
  start: POLYGON ((0 0, 9 0, 9 10, 0 10, 0 0))
  out: POLYGON ((12 0, 13 0, 13 10, 12 10, 12 0))
agents:
  crowd:
    count: 80
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(start))
signals:
  left: sum(crowd.id >= 0)
results:
  stuck: left
  time: t
