# A thousand people leave a hall by four doors of 1 m. In its twin two doors are shut, and
# that must about double the time.
title: "RiMEA 9: a hall with four doors, and with two"
solver: {method: euler, dt: 0.05, until: 500, stop_when: left_of_two == 0}
floor: |
  MULTIPOLYGON (
    ((0 0, 7 0, 7 -2, 8 -2, 8 0, 22 0, 22 -2, 23 -2, 23 0, 30 0, 30 20, 23 20, 23 22, 22 22, 22 20, 8 20, 8 22, 7 22, 7 20, 0 20, 0 0)),
    ((40 0, 47 0, 47 -2, 48 -2, 48 0, 62 0, 62 -2, 63 -2, 63 0, 70 0, 70 20, 63 20, 63 22, 62 22, 62 20, 48 20, 48 22, 47 22, 47 20, 40 20, 40 0)))
areas:
  first_hall: POLYGON ((1 1, 29 1, 29 19, 1 19, 1 1))
  second_hall: POLYGON ((41 1, 69 1, 69 19, 41 19, 41 1))
  out: MULTIPOLYGON (((0 -2, 70 -2, 70 -1, 0 -1, 0 -2)), ((0 21, 70 21, 70 22, 0 22, 0 21)))
walls:
  - [[47, 20], [48, 20]]
  - [[62, 20], [63, 20]]
agents:
  four:
    count: 1000
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(first_hall))
    record: []
  two:
    count: 1000
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(1.34 * route(out)), initial=scatter(second_hall))
    record: []
signals:
  left_of_four: sum(four.id >= 0)
  left_of_two: sum(two.id >= 0)
  time_of_four: integrator(left_of_four > 0)
results:
  four_doors: time_of_four
  two_doors: t
plots:
  - [left_of_four, left_of_two]
  - {density: [four, two]}
expect:
  - finally: left_of_two == 0 and 1.8 <= t / time_of_four <= 2.2
