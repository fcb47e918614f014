# A half-wave rectifier. The diode's current sets the drop over the resistor, which sets the diode's
# voltage: a nonlinear algebraic loop, which Newton's method solves at each stage.
title: A diode rectifier
solver: {dt: 0.00002, until: 0.08}
params:
  saturation: 1e-12   # ampere
  thermal: 0.02585    # volt
  series: 10          # ohm
  load: 1000
  capacitance: 100e-6
signals:
  source: sine(amplitude=5, frequency=50)
  across: guess(source - output - series * current)
  current: saturation * (exp(across / thermal) - 1)
  output: integrator((current - output / load) / capacitance)
plots:
  - {y: [source, output], title: Voltages (V)}
  - {y: current, title: Diode current (A)}
  - {x: across, y: current, title: The diode's curve}
expect:
  # Kirchhoff's voltage law holds around the loop.
  - always: abs(source - across - series * current - output) < 1e-9
  - always: across < 0.7 and current >= -saturation
  - always: 3.4 < output < 4.4
    from: 0.03
