# One person walks 40 m along a corridor at 1.33 m/s, and must take 26 to 34 s.
title: "RiMEA 1: speed in a corridor"
solver: {method: euler, dt: 0.05, until: 40, stop_when: left == 0}
floor: POLYGON ((-1 0, 42 0, 42 2, -1 2, -1 0))
areas:
  out: POLYGON ((40 0, 42 0, 42 2, 40 2, 40 0))
agents:
  person:
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.33 * route(out)), initial=[0, 1])
signals:
  left: sum(person.id >= 0)
results:
  time: t
expect:
  - finally: left == 0 and 26 <= t <= 34
