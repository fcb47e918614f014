# Agents that work, rest and flee, each under a tree of 20 nodes.
solver: {method: euler, dt: 0.05}
params: {n: 100000}
agents:
  crowd:
    count: n
    params:
      home: "[id % 300, floor(id / 300)]"
    variables: {load: 0, goal: home}
    commands: {velocity: [0, 0], effort: 0}
    signals:
      pos: integrator(velocity, initial=home)
      energy: integrator(-effort, initial=random(0.2, 1), lower=0, upper=1)
    record: []
    tree:
      reactive: true
      selector:
        - sequence:
            - abs(pos.x - 60 * t) < 2
            - {action: {velocity: [0, 3], effort: 1}, with: [{timeout: 1}]}
        - sequence:
            - energy < 0.2
            - {action: {effort: -1}, until: energy > 0.9}
        - sequence:
            - load >= 2
            - move_to(home, speed=2)
            - set: {load: 0}
        - sequence:
            - set: {goal: "home + random([-1, -1], 1)"}
            - move_to(goal, speed=2)
            - {action: {effort: 0.5}, until: elapsed >= 0.5}
            - set: {load: load + 1}
            - wait: 0.1
            - energy > 0
signals:
  x: crowd[0].pos.x
record: [x]
