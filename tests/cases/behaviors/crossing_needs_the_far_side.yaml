# Right value: by geometry, and as PedPy counts: who stops on a line and turns back has not crossed it.
#= t,from_east,from_west
#= 6,0,0
solver: {method: euler, dt: 1, until: 6}
agents:
  east:
    record: []
    signals:
      pos: integrator([if(t < 2, -1, if(t < 4, 0, 1)), 0], initial=[2, 0])
  west:
    record: []
    signals:
      pos: integrator([if(t < 2, 1, if(t < 4, 0, -1)), 0], initial=[-2, 0.5])
signals:
  from_east: crossings([[0, -1], [0, 1]], among=east)
  from_west: crossings([[0, -1], [0, 1]], among=west)
