# Smart objects, after Vehkala's part of "AI Arborist" (GDC 2017). A villager knows only how to pick
# an object and walk there. The object brings its own tree and data. A semaphore guards each, a
# cooldown keeps its user away for a while, and a level script overrides everyone from the top.
title: Smart objects
solver: {method: euler, dt: 0.1, until: 120}
symbols: [well, bench, bow]
variables:
  free: [1, 2, 1]     # the places at each object
  gather: 0           # set by the level script
  arrows_shot: 0
define:
  # The trees that objects bring. `data` is the object's own: how long, and how much.
  draw_water:
    args: [data]
    node: {wait: data.x, on_success: {thirst: "max(0, thirst - data.y)"}}
  sit:
    args: [data]
    node: {decrease: tiredness, by: data.y, lower: 0, every: data.x}
  shoot:
    args: [data]
    node:
      repeat: data.y
      do: {wait: data.x, on_success: {arrows_shot: arrows_shot + 1}}
  use:
    args: [which]
    node:
      cooldown: 12
      do:
        semaphore: free[which]
        do:
          sequence:
            - move_to(things[which].pos, speed=1.5, within=0.4)
            - switch: things[which].kind
              cases:
                well: draw_water(things[which].data)
                bench: sit(things[which].data)
                bow: shoot(things[which].data)
              # Attaching and detaching.
              on_start: {using: which}
              on_end: {using: -1}
              tags: [busy]
agents:
  things:
    count: 3
    params:
      kind: "[well, bench, bow][id]"
      pos: "[[2, 8], [9, 7], [8, 1]][id]"
      data: "[[2, 12], [0.4, 1], [0.8, 4]][id]"
  villagers:
    count: 6
    variables: {thirst: "random(0, 4)", tiredness: "random(0, 4)", using: -1}
    commands: {velocity: [0, 0]}
    signals:
      pos: integrator(velocity, initial=random([3, 3], 6))
      is_busy: tagged(busy)
    tree:
      during:
        parallel:
          - {increase: thirst, by: 0.15}
          - {increase: tiredness, by: 0.2}
      do:
        repeat: forever
        do:
          substitute: gather
          by: {sequence: ["move_to([5, 5], speed=2, within=1)", {action: {}}]}
          do:
            selector:
              - {priority: thirst, sequence: [thirst > 4, use(0)]}
              - {priority: tiredness, sequence: [tiredness > 4, use(1)]}
              - use(2)
              - {priority: -1, wander: [3, 3], upper: [7, 7]}
tree:
  name: script
  once:
    sequence:
      - wait: 60
      - {wait: 10, on_start: {gather: 1}, on_end: {gather: 0}, with: [{say: the bell rings}]}
signals:
  at_well: sum(villagers.using == 0)
  on_bench: sum(villagers.using == 1)
  with_bow: sum(villagers.using == 2)
plots:
  - {y: [at_well, on_bench, with_bow], title: Villagers at each object}
  - {y: [mean(villagers.thirst), mean(villagers.tiredness)], title: Needs}
  - {paths: [villagers, things], from: 55}
expect:
  - always: at_well <= 1 and on_bench <= 2 and with_bow <= 1
  - eventually: on_bench == 2
  - finally: arrows_shot >= 20
  - always: sum(villagers.is_busy) == at_well + on_bench + with_bow
  # The script detaches everyone, and each place is given back.
  - {always: "sum(free) == 4 and at_well + on_bench + with_bow == 0", from: 60, to: 69.9}
  - {always: "max(norm(villagers.pos - 5)) <= 1", from: 65, to: 69.9}
  # Whoever has finished with the well stays away from it for the cooldown.
  - never: >-
      rising(villagers[0].using == 0) and recently(falling(villagers[0].using == 0) and not gather, 12)
