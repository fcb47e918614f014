# An unbalanced Wheatstone bridge. Each node's voltage depends on the other's at the same instant,
# which is a linear algebraic loop. Its matrix is constant, so it is factored once.
title: A resistor bridge
solver: {dt: 0.001, until: 1}
params: {r1: 100, r2: 200, r3: 300, r4: 100, r5: 50}
signals:
  source: sine(amplitude=10, frequency=2)
  left: (source / r1 + right / r5) / (1 / r1 + 1 / r2 + 1 / r5)
  right: (source / r3 + left / r5) / (1 / r3 + 1 / r4 + 1 / r5)
  bridge_mA: 1000 * (left - right) / r5
plots:
  - {y: [source, left, right], title: Voltages (V)}
  - {y: bridge_mA, title: Current through the bridge}
expect:
  # Thevenin's theorem gives the same current with no loop.
  - always: >-
      abs(bridge_mA / 1000 - source * (r2 / (r1 + r2) - r4 / (r3 + r4))
      / (r1 * r2 / (r1 + r2) + r3 * r4 / (r3 + r4) + r5)) < 1e-14
