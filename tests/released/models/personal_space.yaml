# The personal-space experiment of Oakes, "Embedding Causal Block Diagrams Within Behaviour Trees".
# A walker's tree takes it through a standing crowd, and everyone moves away from whoever is close.
# With `--set repulsion=0` the walker passes through people, and the second check fails.
title: Personal space
solver: {method: heun, dt: 0.05, until: 30}
params:
  people: 100
  space: 1.2        # the distance from which others feel too close
  repulsion: 6
  side: ceil(sqrt(people))
  start: [-2, 1]
  goal: [1.3 * side + 1, 1.3 * side - 2.5]
define:
  keep_away:
    node: sum_near(repulsion * (space - distance) * away, radius=space)
  closest:
    node: min_near(distance, radius=2 * space, otherwise=2 * space)
agents:
  crowd:
    count: people
    params:
      home: "1.3 * [id % side, floor(id / side)] + random([-0.2, -0.2], 0.2)"
    signals:
      pos: integrator(0.4 * (home - pos) + keep_away, initial=home)
      gap: closest
  walker:
    commands:
      velocity: [0, 0]
    signals:
      pos: integrator(velocity + 0.5 * keep_away, initial=start)
      gap: closest
    tree:
      selector:
        - norm(goal - pos) <= 0.1
        - move_to(goal, speed=1.2)
signals:
  to_goal: norm(goal - walker.pos)
  least_distance: min(min(crowd.gap), walker.gap)
plots:
  - {y: to_goal, title: The walker's distance to its goal}
  - {y: least_distance, title: The least distance between any two}
  - {paths: [crowd, walker], title: Paths}
results:
  closest_approach: -peak(-least_distance)
expect:
  - eventually: to_goal <= 0.1
    hold: 1
  - always: least_distance > 0.6
