# The tree watches the plant, and resets its integrators at each impact.
title: A bouncing ball
solver: {dt: 0.0005, until: 3.5}
params: {gravity: 9.81, restitution: 0.8, drop: 1}
signals:
  height: integrator(speed, initial=drop)
  speed: integrator(-gravity)
tree:
  sequence:
    - height < 0 and speed < 0
    # The speed is that at the floor, not that a little below it.
    - name: bounce
      set:
        height: 0
        speed: restitution * sqrt(max(speed^2 + 2 * gravity * height, 0))
plots:
  - [height]
  - [speed]
  - {x: height, y: speed}
results:
  bounces: bounce.successes
expect:
  # Each impact leaves restitution^2 of the energy.
  - always: abs(height + speed^2 / (2 * gravity) - drop * restitution^(2 * bounce.successes)) < 1e-9
  - always: height >= 0
