# Blocks that sample less often than every row, saved between two samples.
solver: {method: euler, dt: 1, until: 14, period: 4}
variables: {ticked: 0}
signals:
  digital: sampled(rate_limit(99, 1), period=4, offset=1)
  idle: since(t == 9)
tree: {set: {ticked: "rate_limit(99, 1)"}}
record: [ticked, digital, idle]
