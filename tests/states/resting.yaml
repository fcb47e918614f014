# A ball at rest, a mass that sticks, and the blocks that act between rows, saved under error control.
solver: {method: auto, dt: 0.5, until: 8}
signals:
  height: integrator(speed, initial=1)
  speed: integrator(-9.81, reset=height < 0, to=-0.5 * speed)
  stuck: integrator(1 - 2 * sign(stuck), initial=0.5)
  blocks: relay(t, 1, 2) + rate_limit(1, 1) + backlash(1) + transport_delay(1, 1) + peak(1)
record: [abs(height) < 1e-8, abs(stuck) < 1e-8, round(1e6 * blocks)]
