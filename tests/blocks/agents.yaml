solver: {dt: 0.01, until: 6}
walls:
  - [[-50, -1], [50, -1]]
agents:
  mover:
    commands: {velocity: [0, 0], turn: 0}
    signals:
      pos: integrator(velocity, initial=[0, 0])
      heading: integrator(turn, initial=3)
    tree:
      once:
        sequence:
          - {name: going, move_to: [3, 4], speed: 2, within: 0.001}
          - {name: facing, face: [2, 3], rate: 1, within: 0.001}
          - {name: roaming, wander: [4, 4], upper: [5, 5], speed: 5}
  pair:
    count: 2
    params: {pos: "[40 + id, 0]"}
    signals:
      force: social_force([1, 0], [0, 0])
      from_wall: wall_push(strength=2, range=0.5)
expect:
  - {always: "norm(mover.pos - 2 * t * [0.6, 0.8]) < 1e-12", to: 2.5}
  - always: mover.going.successes == (t >= 2.5)
  # From 3 to -3 pi / 4 the short way is up, through pi.
  - {always: abs(mover.heading - (t + 0.5)) < 1e-12, from: 2.5, to: 3.4}
  - finally: abs(mover.heading - 5 * pi / 4) <= 0.001
  - finally: mover.roaming.successes == 1 and max(max(abs(mover.pos - 4.5))) <= 0.6
  # The one ahead pushes in full, and the one behind by half.
  - always: abs(pair[0].force.x - (2 - 7 * exp(-1 / 0.3))) < 1e-14
  - always: abs(pair[1].force.x - (2 + 3.5 * exp(-1 / 0.3))) < 1e-14
  - always: norm(pair[0].from_wall - [0, 2 * exp(-2)]) < 1e-15
