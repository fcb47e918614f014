# A subsystem at its own rate, and the measures of a step response, against their closed forms.
solver: {dt: 0.01, until: 12}
signals:
  k: floor(row / 50)
  count: sampled(delay(count) + 1, period=0.5)
  late: sampled(t, period=0.5, offset=0.2)
  sum: sampled(integrator(t), period=0.5)
  lag: sampled(lowpass(one), period=0.5)
  one: integrator(0, initial=1)
  slope: sampled(derivative(t^2), period=0.5)
  draw: sampled(integrator(random()), period=0.5) - sampled(integrator(1), period=0.5)
  ringing: second_order(1, omega=2, zeta=0.3)
expect:
  - always: count == k + 1
  - always: abs(late - if(row < 20, 0, 0.2 + 0.5 * floor((row - 20) / 50))) < 1e-12
  - always: abs(sum - 0.25 * k * (k - 1) / 2) < 1e-9
  - always: abs(lag - (1 - exp(-0.5 * k))) < 1e-9
  - always: k == 0 or abs(slope - (k - 0.5)) < 1e-9
  - always: draw <= 0
  - finally: abs(overshoot(ringing) - 100 * exp(-pi * 0.3 / sqrt(1 - 0.09))) < 0.01
  - finally: abs(rise_time(lowpass(3, tau=2, initial=1), target=3, initial=1) - 2 * log(9)) < 1e-4
  - always: abs(moving_mean(t, window=2) - if(t < 2, t / 2, t - 1)) < 1e-4
  - finally: abs(mean_between(t^2, 1, 4) - 7) < 1e-9
