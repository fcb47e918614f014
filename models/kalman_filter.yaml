# A cart is pushed about at random, and only its place is measured. The filter estimates its place and
# its speed. `x` and `p` are the estimate and its covariance before this row's measurement.
title: A Kalman filter that tracks a cart
solver: {method: euler, dt: 0.1, until: 40}
params:
  a: [[1, dt], [0, 1]]
  push: [dt^2 / 2, dt]   # what an acceleration of 1 does in one step
  h: [[1, 0]]
  q: outer(push, push)
  r: [[0.5^2]]
signals:
  truth: delay(dot(a, truth) + push * noise(), initial=[0, 1])
  measured: dot(h, truth) + noise(std=0.5)

  gain: dot(dot(p, transpose(h)), inv(dot(dot(h, p), transpose(h)) + r))
  estimate: x + dot(gain, measured - dot(h, x))
  covariance: dot(eye(2) - dot(gain, h), p)
  x: delay(dot(a, estimate))
  p: delay(dot(dot(a, covariance), transpose(a)) + q, initial=diag([10, 10]))

  sensor_error: measured[0] - truth[0]
  filter_error: estimate[0] - truth[0]
record: [truth, estimate, gain]
plots:
  - {y: [sensor_error, filter_error], title: Error in the place (m)}
  - {y: [truth.y, estimate.y], title: "The speed, which is never measured (m/s)"}
  - {y: sqrt(diag(covariance)), title: The filter's own standard deviations}
expect:
  # The steady solution of the Riccati equation, from SciPy's solve_discrete_are.
  - finally: norm(p - [[0.055325273291183, 0.055256246098625], [0.055256246098625, 0.105124921972504]]) < 1e-12
  - finally: norm(gain - [[0.181201093164733], [0.180975015605499]]) < 1e-12
  - finally: rms(filter_error) < 0.6 * rms(sensor_error)
