# 150 people pass a door of 0.8 m.
solver: {method: euler, dt: 0.05, until: 400, stop_when: left == 0}
floor: >
  POLYGON ((0 0, 10 0, 10 4.6, 10.2 4.6, 10.2 2, 14.2 2, 14.2 8, 10.2 8, 10.2 5.4, 10 5.4, 10 10,
  0 10, 0 0))
areas:
  start: POLYGON ((0 0, 9 0, 9 10, 0 10, 0 0))
  out: POLYGON ((13.2 2, 14.2 2, 14.2 8, 13.2 8, 13.2 2))
agents:
  crowd:
    count: 150
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(start))
signals:
  left: sum(crowd.id >= 0)
  through: crossings([[10.2, 4.6], [10.2, 5.4]])
results:
  stuck: left
  time: t
  flow: 110 / max(integrator(20 <= through < 130), dt) / 0.8
