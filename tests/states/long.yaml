# The release that saved this state had a slot for each element, where there is now one column.
solver: {method: rk4, dt: 0.1, until: 2}
signals:
  x: integrator(-lookup(x, [0, 0.3, 1], [0, 1.5, 2]) + delay(x) / 2, initial=range(256) / 256)
  total: sum(x)
  one: x[200]
record: [total, one]
