extends: robot.yaml
title: The planner dies on the way to the dock
params:
  first_charge: 0.4
  planner_dies_at: 10
expect:
  - never: charging
  - finally: recharge.failures == 1 and tree.failures == 1 and battery > 0
