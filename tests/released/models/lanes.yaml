# Two streams of pedestrians meet in a corridor, under Helbing and Molnar's social force. Nobody
# is told to keep to a side, yet lanes form. Whoever leaves at one end comes back at the other.
title: Lanes in a corridor
solver: {method: euler, dt: 0.05, until: 120}
params: {length: 30, width: 6, each: 40}
walls:
  - [[-1, 0], [length + 1, 0]]
  - [[-1, width], [length + 1, width]]
define:
  pedestrian:
    args: [speed]
    signals:
      velocity: integrator(social_force([speed, 0], velocity, radius=3, range=0.5) + wall_push)
      walked: integrator(velocity, initial=random([0, 0.5], [length, width - 0.5]))
    node: "[walked.x % length, walked.y]"
  # The share of those in the same strip, ahead and behind, who walk the same way.
  company:
    node: mean_near(other.way == way, radius=5, where=abs(other.pos.y - pos.y) < 0.4, otherwise=1)
agents:
  eastward:
    count: each
    params: {way: 1, pace: "random(1.1, 1.6)"}
    signals: {pos: pedestrian(way * pace), alike: company}
  westward:
    count: each
    params: {way: -1, pace: "random(1.1, 1.6)"}
    signals: {pos: pedestrian(way * pace), alike: company}
signals:
  order: (mean(eastward.alike) + mean(westward.alike)) / 2
  speed: (mean(eastward.pos.velocity.x) - mean(westward.pos.velocity.x)) / 2
plots:
  - {paths: [eastward, westward], from: 116, title: The last four seconds}
  - {y: order, title: Share of the same strip that walks the same way}
  - {y: speed, title: Mean speed along the corridor (m/s)}
expect:
  - {always: order < 0.65, to: 0}
  - {always: order > 0.85 and speed > 1.1, from: 100}
  - always: min(eastward.pos.y) > 0 and max(eastward.pos.y) < width
