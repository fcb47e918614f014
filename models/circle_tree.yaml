# The circle test of Oakes, "Embedding Causal Block Diagrams Within Behaviour Trees", as one tree.
# Each block's input is its child, and the leaf reads the root by its name: x'' = -x.
# circle.yaml is the same model as a diagram.
title: Circle test as a tree
solver: {method: rk4, dt: 0.01, until: 10}
tree:
  name: x
  initial: 0
  integrator:
    name: dxdt
    initial: 1
    integrator:
      negator: x
record: [x, dxdt]
plots:
  - {y: [x, dxdt], title: x and dx/dt against time}
  - {x: x, y: dxdt, title: dx/dt against x}
results:
  worst_error: peak(abs(x - sin(t)))
expect:
  - always: abs(x - sin(t)) < 1e-8 and abs(dxdt - cos(t)) < 1e-8
