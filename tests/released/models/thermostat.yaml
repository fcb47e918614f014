# A tree switches a heater. `heater` is a command, so it is on only while the action gives it.
title: Thermostat
solver: {dt: 0.1, until: 300}
params: {outside: 5}
commands: {heater: 0}
signals:
  temp: integrator((outside - temp) / 100 + 0.3 * heater, initial=15)
tree:
  sequence:
    - temp < 19
    - name: heat
      action: {heater: 1}
      until: temp > 21
plots:
  - {y: temp, title: Temperature (°C)}
  - [heater]
  - {status: tree}
results:
  cycles: heat.successes
expect:
  - always: 18.9 < temp < 21.1
    from: 60
  # It uses the whole band, instead of chattering at 19.
  - {whenever: temp < 19 and t < 280, eventually: temp > 21, within: 40}
  - never: heater and temp > 21.1
