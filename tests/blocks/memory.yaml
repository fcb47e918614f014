solver: {dt: 0.125, until: 8}
signals:
  # Up to 2 at t = 2, down to -2 at t = 6, and up again.
  u: 2 - abs(t - 2) + 2 * max(t - 6, 0)
expect:
  - always: relay(u, lower=-1, upper=1, on=5, off=-5) == if(1 < t <= 5, 5, -5)
  - always: backlash(u, width=1) == if(t <= 3, clamp(t - 0.5, 0, 1.5), if(t <= 7, max(4.5 - t, -1.5), t - 8.5))
  - always: rising(u >= 1) == (t == 1)
  - always: falling(u >= 1) == (t == 3.125)
  - always: since(u >= 1) == if(t < 1, t, max(t - 3, 0))
  - always: peak(u - 5) == min(t, 2) - 5
  - always: abs(rms(t) - t / sqrt(3)) < 1e-14
  - finally: settling_time(exp(-t), target=0, band=0.02) == ceil(-log(0.02) / dt) * dt
