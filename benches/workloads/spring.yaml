solver: {dt: 0.001, until: 10}
params: {stiffness: 1}
signals:
  x: integrator(v, initial=random(0.5, 1))
  v: integrator(-stiffness * x)
record: [x]
results: {end: x}
