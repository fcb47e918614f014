# Each impact is located within the step, so `dt` only spaces the rows. The bounces pile up in a
# finite time, and from then on the ball rests.
title: A ball that comes to rest
solver: {method: auto, dt: 0.01, until: 5}
params:
  gravity: 9.81
  restitution: 0.8
  drop: 1
  # The flights form a geometric series.
  rest: sqrt(2 * drop / gravity) * (1 + restitution) / (1 - restitution)
signals:
  height: integrator(speed, initial=drop)
  speed: integrator(-gravity, reset=height <= 0, to=-restitution * speed)
record: [height, speed]
plots:
  - [height]
  - [speed]
expect:
  - always: height > -1e-9
  - always: t > rest - 0.01 or height > 0
  - always: t < rest or abs(height) + abs(speed) < 1e-8
