# A bridge with Shockley's law behind a choke. Its constraint balances picoamperes beside hundreds of volts, and
# while the diodes are shut the choke's current has a time constant of a picosecond.
solver: {method: auto, dt: 0.00001, until: 0.006}
params: {leak: 1e-9, load: 100, capacitance: 1e-4}
define:
  pair: {args: [across], node: 1e-12 * (exp(across / 0.09) - 1)}
signals:
  source: sine(amplitude=325, frequency=50)
  line: guess(line + current - pair(line - output) + pair(-line - output) - leak * line)
  current: integrator((source - line - 0.1 * current) / 1e-3)
  output: integrator((pair(line - output) + pair(-line - output) - output / load) / capacitance)
expect:
  # Once they have shut, only the leak draws a current.
  - always: abs(line - source) < 1e-3 and abs(current / (leak * source) - 1) < 1e-4
    from: 0.00395
    to: 0.004
  - finally: 300 < output < 350
