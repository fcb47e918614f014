# The circle test of Oakes, "Embedding Causal Block Diagrams Within Behaviour Trees".
# x'' = -x draws a circle in the (x, dx/dt) plane; a poor solver draws a spiral.
title: Circle test
solver: {method: rk4, dt: 0.01, until: 10}
signals:
  x: integrator(dxdt, initial=0)
  dxdt: integrator(-x, initial=1)
plots:
  - {y: [x, dxdt], title: x and dx/dt against time}
  - {x: x, y: dxdt, title: dx/dt against x}
results:
  worst_error: peak(abs(x - sin(t)))
expect:
  - always: abs(x - sin(t)) < 1e-8 and abs(dxdt - cos(t)) < 1e-8
