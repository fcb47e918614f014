# Each sort of continuous state inside `sampled`. The release before difference equations saved
# `controllers.json` between two samples, at t = 1.3.
solver: {dt: 0.002, until: 3}
params: {tau: 0.3}
commands: {from_tree: 0}
signals:
  e: 1 + t - t^2
  control: sampled(pid(e, kp=2, ki=1, kd=0.1, filter=5), period=0.5)
  sum: sampled(integrator(e, upper=1.5, reset=t > 2), period=0.5, offset=0.1)
  lag: sampled(lowpass(e, tau), period=0.5)
  ringing: sampled(second_order(e, omega=4, zeta=0.2), period=0.5)
  fraction: sampled(transfer_function(e, [1, 2], [1, 3, 3, 1]), period=0.5)
  space: sampled(state_space(e, [[0, 1], [0, 0]], [0, 1], [1, 0]), period=0.5)
  crowd_total: sum(crowd.own)
tree: {action: {from_tree: "sampled(lowpass(e), period=0.5)"}}
agents:
  crowd:
    count: 3
    params: {own_tau: 1 + id}
    signals:
      own: sampled(lowpass(e, own_tau), period=0.5)
    record: []
record: [control, sum, lag, ringing, fraction, space, crowd_total, from_tree]
