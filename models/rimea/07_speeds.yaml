# Fifty adults draw their speeds from Weidmann's distribution, and each walks at its own.
title: "RiMEA 7: a population's speeds"
solver: {method: euler, dt: 0.05, until: 20}
floor: POLYGON ((0 0, 60 0, 60 100, 0 100, 0 0))
areas:
  out: POLYGON ((59 0, 60 0, 60 100, 59 100, 59 0))
agents:
  crowd:
    count: 50
    params:
      wish: clamp(noise(std=0.26, mean=1.34), 0.5, 2.2)
    signals:
      pos: integrator(walk(wish * route(out)), initial=[1, 1 + 2 * id])
      speed: (pos.x - 1) / max(t, dt)
signals:
  mean_speed: mean(crowd.speed)
  spread: sqrt(mean((crowd.speed - mean_speed) ^ 2))
results:
  mean_of_speeds: mean_speed
  spread_of_speeds: spread
expect:
  - finally: max(abs(crowd.speed - crowd.wish)) < 0.001
  # Three standard errors of a sample of fifty.
  - finally: abs(mean_speed - 1.34) < 0.11 and abs(spread - 0.26) < 0.08
