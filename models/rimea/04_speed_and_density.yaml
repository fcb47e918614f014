# The mean speed at a density, in a corridor whose ends are joined, beside Weidmann's curve.
# Sweep `people` for the whole curve.
title: "RiMEA 4: speed and density"
solver: {method: euler, dt: 0.05, until: 80}
params:
  people: 2 # on each square metre
floor:
  area: POLYGON ((0 0, 25 0, 25 4, 0 4, 0 0))
  joined: x
agents:
  crowd:
    count: round(100 * people)
    params:
      wish: clamp(noise(std=0.26, mean=1.34), 0.7, 2)
    signals:
      velocity: walk([wish, 0])
      pos: integrator(velocity, initial=scatter(floor, spacing=min(0.45, 0.9 / sqrt(people))))
    record: []
signals:
  now: mean(crowd.velocity.x)
  # The first 20 s are left out, in which the crowd settles.
  mean_speed: integrator(now * (t >= 20)) / max(t - 20, dt)
  curve: max(1.34 * (1 - exp(-1.913 * (1 / people - 1 / 5.4))), 0)
results:
  speed: mean_speed
  weidmann: curve
expect:
  - finally: abs(mean_speed - curve) < 0.2
