# Trees, a machine, a queue and agents.
solver: {method: euler, dt: 0.1, until: 4}
variables: {count: 0, jobs: queue(3)}
tree:
  name: mind
  initial: busy
  machine:
    busy:
      repeat: 2
      do: {sequence: [wait(0.7), {set: {count: count + 1}}, "push(count, jobs)"]}
    idle: {selector: [{timeout: 1, do: wait(2)}, wait(5)]}
  transitions:
    - {from: busy, to: idle, after: success}
agents:
  crowd:
    count: 2
    commands: {velocity: [0, 0]}
    signals:
      pos: integrator(velocity, initial=[id, 0])
    tree: wander([0, 0], [2, 2])
signals:
  centre: mean(crowd.pos)
