# Two streams of 50 meet in a corridor of 2 m, each at two people a square metre.
solver: {method: euler, dt: 0.05, until: 600, stop_when: left == 0}
floor: POLYGON ((0 0, 30 0, 30 2, 0 2, 0 0))
areas:
  west: POLYGON ((0 0, 0.5 0, 0.5 2, 0 2, 0 0))
  east: POLYGON ((29.5 0, 30 0, 30 2, 29.5 2, 29.5 0))
  west_half: POLYGON ((1 0, 13 0, 13 2, 1 2, 1 0))
  east_half: POLYGON ((17 0, 29 0, 29 2, 17 2, 17 0))
agents:
  eastbound:
    count: 50
    active: not inside(pos, east)
    signals:
      pos: integrator(walk(1.34 * route(east)), initial=scatter(west_half))
  westbound:
    count: 50
    active: not inside(pos, west)
    signals:
      pos: integrator(walk(1.34 * route(west)), initial=scatter(east_half))
signals:
  left: sum(eastbound.id >= 0) + sum(westbound.id >= 0)
results:
  stuck: left
  time: t
