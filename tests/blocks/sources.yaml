solver: {dt: 0.001, until: 4}
expect:
  - always: ramp(slope=2, at=1, offset=3) == if(t < 1, 3, 3 + 2 * (t - 1))
  - always: abs(integrator(sine(amplitude=2, frequency=0.5)) - 2 / pi * (1 - cos(pi * t))) < 1e-11
  # The area grows by amplitude * duty * period each period, and no edge is smeared.
  - always: abs(integrator(pulse(period=0.3, duty=1 / 3, amplitude=5)) - 5 * (0.1 * floor(row / 300) + min(row % 300, 100) * dt)) < 1e-11
  # The phase is the integral of a frequency that rises linearly.
  - always: abs(chirp(f0=1, f1=3, duration=4) - sin(2 * pi * integrator(1 + t / 2))) < 1e-9
