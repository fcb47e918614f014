# A guard patrols a yard. A machine decides what it does, and small trees do it. It sees the player
# within a range and a view cone, unless a wall is in the way.
title: A guard and a player
solver: {method: euler, dt: 0.05, until: 50, seed: 1}
params:
  range: 6
  view: 120 * pi / 180
walls:
  - [[0, 0], [20, 0]]
  - [[20, 0], [20, 12]]
  - [[20, 12], [0, 12]]
  - [[0, 12], [0, 0]]
  - [[13, 0], [13, 8]]
  - [[13, 4], [17.5, 4]]
agents:
  guard:
    variables:
      last_seen: [0, 0]
    commands:
      velocity: [0, 0]
      turn: 0
    signals:
      pos: integrator(velocity, initial=[4, 4])
      # It looks where it walks.
      heading: integrator(turn + if(norm(velocity), 6 * wrap(angle(velocity) - heading), 0))
      sees:
        count_near: range
        among: [player]
        visible: true
        where: abs(wrap(angle(-away) - heading)) < view / 2
    tree:
      during:
        sequence: [sees, {set: {last_seen: player.pos}}]
      do:
        name: mind
        initial: patrol
        machine:
          patrol:
            sequence:
              # The way back leads round the end of the wall.
              - selector: [pos.x < 12, "move_to([12, 9.5])"]
              - repeat: forever
                do:
                  sequence:
                    - wander([2, 2], [10, 8])
                    - wait: random(0.5, 2)
          # A transition behavior: it runs once, between two others.
          startled:
            sequence:
              - wait: 0.4
              - face(last_seen, rate=4)
          chase:
            repeat: forever
            do: move_to(last_seen, speed=1.5, within=0.5)
          search:
            sequence:
              - move_to(last_seen, speed=1.8, within=0.5)
              - action: {turn: 2}
                until: elapsed >= 3
        transitions:
          - {from: patrol, to: startled, when: sees}
          - {from: startled, to: chase, after: success}
          - {from: chase, to: search, when: not sees}
          - {from: search, to: chase, when: sees}
          - {from: search, to: patrol, after: success}
  player:
    commands:
      velocity: [0, 0]
    signals:
      pos: integrator(velocity, initial=[14, 2])
    tree:
      # It waits behind the wall, steps out, and runs back when the guard comes.
      once:
        sequence:
          - wait: 8
          - move_to([18.5, 2.5], speed=3)
          - move_to([18.5, 6], speed=3)
          - move_to([14, 10], speed=3)
          - move_to([9, 8.5], speed=1.5)
          - wait_until: guard.mind.state == chase
          - wait: 1
          - move_to([15, 10.5], speed=3)
          - move_to([19, 6], speed=4)
          - move_to([19, 1.5], speed=4)
          - move_to([15, 1], speed=4)
signals:
  state: guard.mind.state
  sees: guard.sees
  gap: norm(guard.pos - player.pos)
plots:
  - [gap, state]
  - {status: guard}
  - {paths: [guard, player]}
expect:
  # The wall hides the player, even within range.
  - {never: sees, to: 8}
  - {whenever: sees and state == startled, eventually: state == chase, within: 2}
  - whenever: state == chase
    eventually: guard.velocity.x != 0 and gap < delay(gap)
  - {whenever: state == search, eventually: state == patrol or state == chase, within: 10}
  - never: state == chase and delay(state, initial=patrol) == patrol
  - finally: state == patrol
