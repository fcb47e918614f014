# Kinds that have gained a slot since this state was saved.
solver: {method: euler, dt: 0.25, until: 4}
variables: {plans: 0}
signals:
  mean: moving_mean(t, 2)
  rate: 1 + 0 * t
define:
  Plan: {node: {set: {plans: plans + 1}}}
tree:
  sequence:
    - {name: ticked, value: "1 + moving_mean(t, 2)", with: [force_success]}
    - xml: means.xml
  reactive: true
record: [mean, ticked, plans]
