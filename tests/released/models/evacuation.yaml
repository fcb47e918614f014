# People leave a room through one door, under Helbing and Molnar's social force. Each reacts after
# a delay, heads for the door, and is no longer active once it is well outside.
title: Evacuation through a door
solver: {method: heun, dt: 0.02, until: 200, period: 0.2, stop_when: remaining == 0}
params:
  people: 120
  door: 1.4
  size: 12
  middle: size / 2
walls:
  - [[0, 0], [size, 0]]
  - [[0, 0], [0, size]]
  - [[0, size], [size, size]]
  - [[size, 0], [size, middle - door / 2]]
  - [[size, middle + door / 2], [size, size]]
agents:
  crowd:
    count: people
    active: pos.x < size + 3
    params:
      start: "[1 + 0.85 * (id % 11), 1 + floor(id / 11) * 10 / ceil(people / 11)] + random([-0.2, -0.2], 0.2)"
    commands:
      desired: [0, 0]
    signals:
      velocity: integrator(social_force(desired, velocity, strength=2.1, range=0.25, radius=1.5) + wall_push(range=0.1))
      pos: integrator(velocity, initial=start)
    tree:
      sequence:
        - wait: random(0.5, 3)
        - name: to_door
          action:
            desired: "1.3 * unit([size + 0.3, middle] - pos)"
          until: pos.x > size
        - action:
            desired: [1.3, 0]
signals:
  remaining: sum(crowd.id >= 0)
  inside: sum(crowd.pos.x <= size)
record: [inside, remaining]
plots:
  - {y: inside, title: People in the room}
  - {paths: [crowd]}
results:
  everyone_out_at: t
  flow_per_second: people / t
expect:
  - finally: remaining == 0
  # The door is the bottleneck: with none, all would be out in about 15 s.
  - {always: inside > people / 2, to: 15}
  # Nobody goes through a wall.
  - always: sum(abs(crowd.pos.x - size) < 0.05 and abs(crowd.pos.y - middle) > door / 2) == 0
  - always: sum(min(crowd.pos.x, crowd.pos.y) < 0) == 0
