# A 50 Hz tree over a 1 ms plant. It sees only noisy sensors, pumps energy into the pole until it
# is near the top, and then balances it. The angle is 0 when the pole is upright.
title: Cart-pole, swing-up and balance
solver: {dt: 0.001, period: 0.02, until: 12}
params:
  cart: 1         # kg
  bob: 0.2        # kg
  length: 0.5     # m
  g: 9.81
  strongest: 15   # N
  # LQR gains on [x, v, angle, spin], for the weights [5, 1, 20, 1] and 1.
  gains: [2.24, 3.52, 36.7, 7.83]
commands: {force: 0}
signals:
  acceleration: >-
    (force + bob * sin(theta) * (length * omega^2 - g * cos(theta))) / (cart + bob * sin(theta)^2)
  x: integrator(v)
  v: integrator(acceleration)
  theta: integrator(omega, initial=pi - 0.1)
  omega: integrator((g * sin(theta) - acceleration * cos(theta)) / length)

  sensed: "[x, v, wrap(theta), omega] + noise(std=[0.002, 0.01, 0.003, 0.02])"
  tilt: sensed[2]
  spin: sensed[3]
  # 0 when the pole has just the energy to reach the top.
  energy: length * spin^2 / (2 * g) + cos(tilt) - 1
tree:
  reactive: true
  selector:
    - guard: abs(tilt) < 0.45
      do:
        name: balance
        action:
          force: clamp(dot(gains, sensed), -strongest, strongest)
    - name: swing_up
      action:
        force: clamp(30 * (energy - 0.05) * tanh(spin * cos(tilt)), -5, 5) - 2 * sensed[0] - 2 * sensed[1]
record: [x, theta, force, balance]
plots:
  - {y: [cos(theta)], title: "Height of the bob, from -1 to 1"}
  - {y: x, title: Cart position (m)}
  - {y: force, title: Force (N)}
  - {status: tree}
results:
  upright_since: settling_time(wrap(theta), target=0, band=0.05)
expect:
  - {always: swing_up.running, to: 1}
  - {always: balance.running and abs(wrap(theta)) < 0.03, from: 9}
  - always: abs(x) < 1.5
  # The force changes only when the tree ticks.
  - never: row % 20 != 0 and force != delay(force)
