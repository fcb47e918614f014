extends: robot.yaml
title: The battery runs low on the way
params:
  first_charge: 0.4
expect:
  - always: battery > 0.05
  - {whenever: battery <= low_battery, eventually: to_goal.halts == 1, within: 0.1}
  - eventually: charging and battery > 0.89
  - finally: tree == 1 and charge.successes == 1 and norm(goal - pos) < 0.25
