# Reynolds' three rules: keep apart, fly as the neighbours do, and stay with them. From random
# headings, one flock forms.
title: Flocking
solver: {method: heun, dt: 0.05, until: 20}
params: {birds: 150, sight: 7, separation: 3, alignment: 1.5, cohesion: 0.25, cruise: 2}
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
          + (cruise - norm(velocity)) * unit(velocity)
        initial: rotate([cruise, 0], random(0, 2 * pi))
      pos: integrator(velocity, initial=random([-8, -8], 8))
      gap: nearest(distance)
signals:
  # 0 for random headings, 1 when all fly the same way.
  alignment_of_all: norm(mean(unit(flock.velocity)))
  mean_gap: mean(flock.gap)
plots:
  - {y: alignment_of_all, title: Alignment}
  - {y: mean_gap, title: Mean distance to the nearest bird}
  - {paths: [flock], title: Paths}
expect:
  - {always: alignment_of_all < 0.25, to: 0.5}
  - {always: alignment_of_all > 0.9 and 0.45 < mean_gap < 0.8, from: 15}
