# Loops inside agents, and an implicit method over agents that read each other.
solver: {method: trapezoid, dt: 0.01, until: 2}
agents:
  roots:
    count: 5
    signals:
      root: guess((root + (id + 1) / root) / 2, start=1)
      linear: id + 2 * linear
      wrong: abs(linear + id)
  pair:
    count: 2
    signals:
      pos: integrator(sum_near(other.pos - pos), initial=[id, 0])
expect:
  - always: max(roots.wrong) == 0
  - always: max(abs(roots.root - sqrt(roots.id + 1))) < 1e-12
  - always: abs(pair[1].pos.x - pair[0].pos.x - (0.99 / 1.01)^row) < 1e-11
