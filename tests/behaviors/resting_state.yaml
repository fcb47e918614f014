# A block that is not live is not clamped, and an agent that is not active is not counted at first.
solver: {dt: 1, until: 5}
agents: {some: {count: 3, active: id < 1}}
signals:
  kept: sequence(t < 1 or t > 3, integrator(0, initial=5, upper=if(t < 2 or t > 3, 10, 1)))
expect:
  - finally: kept == 5
  - always: integrator(0, initial=sum(some.id >= 0)) == 1
