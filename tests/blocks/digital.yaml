# First states, tracking, state spaces in samples, lookups and blocks of matrices, against closed forms.
solver: {method: rk4, dt: 0.01, until: 3}
params:
  m: [[1, 2, 3], [4, 5, 6], [7, 8, 10]]
  big: outer(range(20), range(30)) + outer(fill(1, 20), range(30))
signals:
  e: cos(t)
  warm: pid(1, kp=2, ki=0.5, initial=3, reset=t >= 2)
  standby: pid(e, kp=2, ki=0.5, feedforward=1, track=4 + t, tracking=t < 2)
  digital: sampled(pid(1, kp=2, ki=0.5, kd=0.1, filter=1e4, track=4, tracking=t < 2), period=0.5)
  limited: pid(1, ki=1, upper=3, track=9, tracking=t < 1)
  # This one tracks what it decides itself, which is no algebraic loop.
  applied: if(t < 1, 7, automatic)
  automatic: pid(1, kp=2, ki=0.5, track=applied, tracking=t < 1)

  resting: transfer_function(1.5, num=[1, 3, 4], den=[2, 1, 2], initial=3)
  decaying: transfer_function(0, num=[1], den=[1, 3, 2], initial=[1, 2])
  resting_samples: discrete_transfer_function(1.5, num=[0.2, 0.3, 0.1], den=[1, -0.9, 0.2], initial=3)
  halving: discrete_transfer_function(0, num=[1], den=[1, -0.5], period=1, initial=8)
  counting: discrete_state_space(1, a=[[1, 1], [0, 1]], b=[[0], [1]], c=eye(2), period=1)

  gains: lookup(t, xs=[0, 2], ys=[[1, 10], [3, 30]])
  plane: lookup2(t, 0.25, xs=[0, 4], ys=[0, 1], zs=[[0, 0], [0, 1], [4, 0], [4, 1]])
  space: lookup3(t, [0.5, 9], 1.5, xs=[0, 4], ys=[0, 1], zs=[0, 1, 2], values=concat([[0, 100, 200], [10, 110, 210]], [[4, 104, 204], [14, 114, 214]]))

  lag: max(1 - t / 2, 0)
  shrinking: transport_delay(sin(t), time=lag, longest=1)
  fading: integrator(-transport_delay(fading, time=0 * t, longest=1), initial=1)
variables: {ticked: 0}
tree: {action: {ticked: "pid(1, kp=2, ki=0.5, track=4, tracking=t < 2)"}}
expect:
  - always: abs(ticked - 4 - 0.5 * max(t - 2, 0)) < 1e-9
  - always: abs(warm - 5 - 0.5 * if(t < 2, t, t - 2)) < 1e-9
  - always: abs(standby - 4 - t) < 1e-12
    to: 1.99
  - always: abs(standby - (5.99 + 2 * (e - cos(1.99)) + 0.5 * (sin(t) - sin(2)))) < 1e-6
    from: 2
  - always: abs(digital - 4 - 0.25 * max(floor(2 * t) - 4, 0)) < 1e-9
  - always: limited == 3
  - always: abs(applied - 7 - 0.5 * max(t - 1, 0)) < 1e-9
  - always: abs(resting - 3) + abs(resting_samples - 3) < 1e-12
  - always: abs(decaying - exp(-t)) < 1e-8
  - always: halving == 8 / 2^floor(t)
  - always: norm(counting - [floor(t) * (floor(t) - 1) / 2, floor(t)]) == 0
  - always: norm(gains - (1 + min(t, 2)) * [1, 10]) + norm(plane - [t, 0.25]) < 1e-12
  - always: norm(space - [t + 155, t + 160]) < 1e-9
  - always: abs(shrinking - sin(max(t - lag, 0))) < 2e-5
  - always: abs(fading - exp(-t)) < 1e-8
  - always: abs(det(m[1:, :2]) + 3) < 1e-12 and m[2, 1] == 8
  - always: norm(m[:, 2] - [3, 6, 10]) + norm(m[0, 1:] - [2, 3]) + norm(m[::2, ::-1][1] - [10, 8, 7]) == 0
  - always: big[1:, 2:29][3][4] == 5 * 6 and sum(big[:, 7]) == 7 * 210
