extends: robot.yaml
title: A box in the way
params:
  box: [5, 2]
expect:
  - always: clearance > 0.2
  - {whenever: clearance < 0.3, eventually: speed < 0, within: 0.2}
  - finally: tree == 1 and back_ups == 1 and norm(goal - pos) < 0.25
