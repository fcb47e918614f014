solver: {dt: 0.1, until: 1}
params: {rate: 1, push: 0}
signals:
  x: integrator(push - rate * x, initial=1)
results: {miss: abs(x - 0.5)}
