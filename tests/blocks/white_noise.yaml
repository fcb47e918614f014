# The integral of white noise has the variance `density * t`, however often it is sampled.
solver: {method: euler, dt: 0.25, until: 2}
agents:
  trial:
    count: 4000
    signals:
      fast: integrator(white_noise(density=0.5))
      slow: integrator(sampled(white_noise(density=0.5), period=1))
expect:
  - finally: abs(mean(trial.fast^2) - 1) < 0.07 and abs(mean(trial.slow^2) - 1) < 0.07
