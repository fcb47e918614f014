# 60 people pass a row of three gates of 0.6 m. Each has one allotted, so their ways cross.
solver: {method: euler, dt: 0.05, until: 400, stop_when: left == 0}
floor: >
  POLYGON ((0 0, 10 0, 10 3.1, 13 3.1, 13 3.7, 10 3.7, 10 4.7, 13 4.7, 13 5.3, 10 5.3, 10 6.3,
  13 6.3, 13 6.9, 10 6.9, 10 10, 0 10, 0 0))
areas:
  start: POLYGON ((0 0, 9 0, 9 10, 0 10, 0 0))
  south: POLYGON ((12 3, 13 3, 13 4, 12 4, 12 3))
  middle: POLYGON ((12 4.5, 13 4.5, 13 5.5, 12 5.5, 12 4.5))
  north: POLYGON ((12 6, 13 6, 13 7, 12 7, 12 6))
agents:
  crowd:
    count: 60
    active: not inside(pos, gate)
    params:
      gate: "[south, middle, north][id % 3]"
    signals:
      pos: integrator(walk(1.34 * route(gate)), initial=scatter(start))
signals:
  left: sum(crowd.id >= 0)
results:
  stuck: left
  time: t
