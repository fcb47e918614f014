# 500 people go round a corner in a corridor 20 m wide. That must take longer than a straight
# corridor as long as its inner side, 44 m, and less long than one of its outer arc, 75.4 m.
title: "RiMEA 15: a large crowd round a corner"
solver: {method: euler, dt: 0.05, until: 200, stop_when: left == 0}
floor: |
  MULTIPOLYGON (
    ((0 0, 20 0, 20 45, 0 45, 0 0)),
    ((25 0, 45 0, 45 24, 66 24, 66 44, 25 44, 25 0)),
    ((71 0, 91 0, 91 76.4, 71 76.4, 71 0)))
areas:
  short_start: POLYGON ((0 0, 20 0, 20 6, 0 6, 0 0))
  bent_start: POLYGON ((25 0, 45 0, 45 6, 25 6, 25 0))
  long_start: POLYGON ((71 0, 91 0, 91 6, 71 6, 71 0))
  out: |
    MULTIPOLYGON (((0 44, 20 44, 20 45, 0 45, 0 44)), ((65 24, 66 24, 66 44, 65 44, 65 24)),
      ((71 75.4, 91 75.4, 91 76.4, 71 76.4, 71 75.4)))
agents:
  short:
    count: 500
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(short_start, spacing=0.4))
    record: []
  bent:
    count: 500
    active: not inside(pos, out)
    params:
      home: scatter(bent_start, spacing=0.4)
      # Shortest ways all meet at the corner's tip, and a queue would form there. So each person
      # keeps a part of the distance from the inner wall.
      bend: "[45, 24] + 0.7 * (45 - home.x) * [-1, 1]"
    signals:
      has_turned: pos.x + pos.y > 68
      pos: integrator(walk(1.34 * if(has_turned, route(out), unit(bend - pos))), initial=home)
    record: []
  long:
    count: 500
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(long_start, spacing=0.4))
    record: []
signals:
  left: sum(short.id >= 0) + sum(bent.id >= 0) + sum(long.id >= 0)
  # How long each corridor has had people in it.
  times: integrator([sum(short.id >= 0), sum(bent.id >= 0), sum(long.id >= 0)] > 0)
results:
  short_time: times[0]
  bent_time: times[1]
  long_time: times[2]
plots:
  - [times]
  - {density: [short, bent, long]}
expect:
  - finally: left == 0 and times[0] < times[1] < times[2]
