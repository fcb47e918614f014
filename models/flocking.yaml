# Reynolds' three rules: keep apart, fly as the neighbours do, and stay with them. From random
# headings, one flock forms.
title: Flocking
solver: {method: heun, dt: 0.05, until: 40}
params: {birds: 150, sight: 6, separation: 3, alignment: 1.2, cohesion: 0.1, cruise: 2}
agents:
  flock:
    count: birds
    signals:
      apart: sum_near(away * (1 - distance), radius=1)
      along: mean_near(other.velocity - velocity, radius=sight)
      together: mean_near(other.pos - pos, radius=sight)
      velocity:
        integrator: >-
          separation * apart + alignment * along + cohesion * together
          + (cruise - norm(velocity)) * unit(velocity) - 0.004 * pos
        initial: rotate([cruise, 0], random(0, 2 * pi))
      pos: integrator(velocity, initial=random([-10, -10], 10))
      gap: nearest(distance)
signals:
  # 0 for random headings, 1 when all fly the same way.
  alignment_of_all: norm(mean(unit(flock.velocity)))
  mean_gap: mean(flock.gap)
plots:
  - {y: alignment_of_all, title: Alignment}
  - {y: mean_gap, title: Mean distance to the nearest bird}
  - {paths: [flock], from: 30, title: The last ten seconds}
expect:
  - {always: alignment_of_all < 0.25, to: 0.5}
  - {always: alignment_of_all > 0.9 and 0.4 < mean_gap < 1.2, from: 35}
