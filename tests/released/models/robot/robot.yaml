# A unicycle with a battery, driven by navigate.xml. The defines stand in for the robot's own nodes,
# and the params inject faults. The other files here are scenarios that change those params.
title: A clear run
solver:
  dt: 0.01
  period: 0.1
  until: 120
  stop_when: tree.successes + tree.failures > 0
params:
  goal: [10, 4]
  dock: [2, 5]
  top_speed: 0.6
  first_charge: 1
  low_battery: 0.25
  # A round box, which is not on the planner's map.
  box: [5, -50]
  box_radius: 0.6
  planner_dies_at: inf
variables:
  knows_box: false
  plans: 0
  back_ups: 0
commands:
  speed: 0
  turn: 0
  charging: false
signals:
  heading: integrator(turn)
  facing: "[cos(heading), sin(heading)]"
  pos: integrator(speed * facing, initial=[0, 0])
  battery:
    integrator: 0.1 * charging - 0.002 - 0.03 * abs(speed)
    initial: first_charge
    lower: 0
    upper: 1
  clearance: norm(box - pos) - box_radius
define:
  # The next point to head for: the goal, or a point beside the box if that is in the way.
  PlanPath:
    args: [goal, waypoint]
    signals:
      way: unit(goal - pos)
      is_in_way: knows_box and dot(box - pos, way) > 0 and abs(cross(way, box - pos)) < box_radius + 0.6
    node:
      action: {}
      until: elapsed >= 0.2
      fail_when: t >= planner_dies_at
      on_success:
        waypoint: if(is_in_way, box + rotate(way, pi / 2) * (box_radius + 1), goal)
        plans: plans + 1
  FollowPath:
    args: [goal, waypoint]
    signals:
      off_course: wrap(angle(waypoint - pos) - heading)
    node:
      action:
        turn: clamp(3 * off_course, -1.5, 1.5)
        speed: top_speed * max(cos(off_course), 0) ^ 2
      until: norm(goal - pos) < 0.15
      fail_when: clearance < 0.3 or battery <= 0
  BackUp:
    args: [distance]
    node:
      action: {speed: -0.4}
      until: 0.4 * elapsed >= distance
      on_start: {back_ups: back_ups + 1}
  Scan:
    node: {set: {knows_box: clearance < 3}}
  Charge:
    args: [level]
    node:
      action: {charging: norm(dock - pos) < 0.3}
      until: battery >= level
tree: {xml: navigate.xml}
record: [pos, heading, battery, speed, plans, back_ups, tree]
plots:
  - [battery, speed]
  - {x: pos.x, y: pos.y}
  - {status: tree}
results:
  time: t
  battery: battery
expect:
  - finally: tree == 1 and norm(goal - pos) < 0.25
  - always: back_ups == 0
  # A plan takes 0.2 s, and the next starts 1 s after it.
  - always: abs(plans - t / 1.2) <= 1
