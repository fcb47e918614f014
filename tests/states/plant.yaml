# One of each block that remembers something, under error control.
solver: {method: auto, dt: 0.1, until: 3}
signals:
  u: sampled(pid(1 - y, kp=2, ki=1), period=0.2)
  y: lowpass(rate_limit(u, rate=3) + friction(y, kinetic=0.1))
  late: delay(y, steps=4) + delay(y, period=0.3) + transport_delay(y, 0.25)
  other: derivative(y) + discrete_transfer_function(y, [1], [1, -0.5]) + relay(y, 0.2, 0.4) + peak(y)
