# Ten people react after 10 to 100 s. Each must stand until then, and then set off.
title: "RiMEA 5: reaction times"
solver: {method: euler, dt: 0.05, until: 130, stop_when: left == 0}
floor: POLYGON ((0 0, 8 0, 8 2, 9 2, 9 3, 8 3, 8 5, 0 5, 0 0))
areas:
  room: POLYGON ((0 0, 8 0, 8 5, 0 5, 0 0))
  out: POLYGON ((8.5 2, 9 2, 9 3, 8.5 3, 8.5 2))
agents:
  crowd:
    count: 10
    active: not inside(pos, out)
    params:
      reaction: random(10, 100)
      home: scatter(room, spacing=1)
    commands:
      velocity: [0, 0]
    signals:
      pos: integrator(walk(velocity), initial=home)
      is_early: t <= reaction and norm(pos - home) > 0
      is_late: t > reaction + 2 * dt and norm(pos - home) == 0
    tree:
      sequence: [wait(reaction), go_to(out)]
signals:
  left: sum(crowd.id >= 0)
expect:
  - never: sum(crowd.is_early or crowd.is_late)
  - finally: left == 0
