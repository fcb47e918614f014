solver: {dt: 0.001, until: 4}
params: {w: 4, z: 0.3, damped: w * sqrt(1 - z^2)}
signals:
  lagged: integrator(-transport_delay(lagged, time=1, initial=1), initial=1)
  ring: 1 - exp(-z * w * t) * (cos(damped * t) + z * w / damped * sin(damped * t))
expect:
  - always: abs(lowpass(1, tau=0.5, initial=3) - (1 + 2 * exp(-2 * t))) < 1e-11
  - always: abs(second_order(1, omega=w, zeta=z) - ring) < 1e-10
  - always: abs(transfer_function(1, num=[w^2], den=[1, 2 * z * w, w^2]) - ring) < 1e-10
  - always: abs(pid(1, kp=2, ki=3, kd=0.5, filter=10) - (2 + 3 * t + 5 * exp(-10 * t))) < 1e-9
  # y[k] = (y[k - 1] + 1) / 2, once each 200 rows.
  - always: abs(discrete_transfer_function(1, num=[0.5], den=[1, -0.5], period=0.2) - (1 - 0.5^floor(row / 200))) < 1e-15
  - always: abs(transport_delay(sin(t), time=0.2505) - if(t < 0.2505, 0, sin(t - 0.2505))) < 2e-7
  - {always: "abs(transport_delay(t, time=0.0004) - (t - 0.0004)) < 1e-14", from: 0.001}
  - {always: "abs(transport_delay(t, time=0.1 + t / 8, longest=1) - (0.875 * t - 0.1)) < 1e-13", from: 0.2}
  # x' = -x(t - 1), by the method of steps.
  - {always: abs(lagged - (1 - t + (t - 1)^2 / 2)) < 1e-6, from: 1, to: 2}
  - always: abs(rate_limit(step(at=1, after=2) - step(at=3, after=2), rate=4, fall=1) - clamp(min(4 * (t - 1 + dt), 5 - dt - t), 0, 2)) < 1e-11
