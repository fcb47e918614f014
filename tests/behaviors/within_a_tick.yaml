# A signal sees what a named node has returned earlier in the same tick.
solver: {dt: 1, until: 4}
signals: {danger: gap > 2}
tree: {sequence: [{name: gap, value: t + 1}, gap.successes, danger]}
expect:
  - always: tree == (t >= 2)
