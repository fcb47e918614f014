# The 23 people of twelve cabins each leave by the exit that is allotted to them, even where the
# other is nearer.
title: "RiMEA 10: allotted exits"
solver: {method: euler, dt: 0.05, until: 60, stop_when: left == 0}
floor: POLYGON ((0 0, 18 0, 18 5, 20 5, 20 6.2, 18 6.2, 18 11.2, 0 11.2, 0 6.2, -2 6.2, -2 5, 0 5, 0 0))
walls:
  - [[3, 0], [3, 5]]
  - [[3, 6.2], [3, 11.2]]
  - [[6, 0], [6, 5]]
  - [[6, 6.2], [6, 11.2]]
  - [[9, 0], [9, 5]]
  - [[9, 6.2], [9, 11.2]]
  - [[12, 0], [12, 5]]
  - [[12, 6.2], [12, 11.2]]
  - [[15, 0], [15, 5]]
  - [[15, 6.2], [15, 11.2]]
  - [[0, 5], [1.05, 5]]
  - [[1.95, 5], [4.05, 5]]
  - [[4.95, 5], [7.05, 5]]
  - [[7.95, 5], [10.05, 5]]
  - [[10.95, 5], [13.05, 5]]
  - [[13.95, 5], [16.05, 5]]
  - [[16.95, 5], [18, 5]]
  - [[0, 6.2], [1.05, 6.2]]
  - [[1.95, 6.2], [4.05, 6.2]]
  - [[4.95, 6.2], [7.05, 6.2]]
  - [[7.95, 6.2], [10.05, 6.2]]
  - [[10.95, 6.2], [13.05, 6.2]]
  - [[13.95, 6.2], [16.05, 6.2]]
  - [[16.95, 6.2], [18, 6.2]]
areas:
  main: POLYGON ((-2 5, -1.5 5, -1.5 6.2, -2 6.2, -2 5))
  side: POLYGON ((19.5 5, 20 5, 20 6.2, 19.5 6.2, 19.5 5))
agents:
  passengers:
    from: 10_passengers.csv
    active: not inside(pos, main) and not inside(pos, side)
    signals:
      pos: integrator(walk(1.34 * route(exit)), initial=[x, y])
signals:
  left: sum(passengers.id >= 0)
  by_main: crossings([[-1, 5], [-1, 6.2]])
  by_side: crossings([[19, 5], [19, 6.2]])
results:
  time: t
expect:
  - finally: left == 0 and by_main == 15 and by_side == 8
