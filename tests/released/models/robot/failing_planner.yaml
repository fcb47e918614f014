extends: robot.yaml
title: The planner dies
params:
  planner_dies_at: 5
expect:
  # It must not drive on along an old plan.
  - {never: speed > 0, from: planner_dies_at + 1.2}
  # Three recoveries take turns: back up, wait, back up. Then it gives up.
  - finally: to_goal.failures == 1 and back_ups == 2 and t < planner_dies_at + 8
