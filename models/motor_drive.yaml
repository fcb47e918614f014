# A DC motor on a PWM bridge. A current loop runs at 10 kHz within a speed loop at 1 kHz, and a tree
# supervises both. The shaft jams at t = 0.16, and the drive trips, waits and starts again.
title: A motor drive
solver: {dt: 0.00005, until: 0.4}
params:
  supply: 48          # volt
  resistance: 0.8     # ohm
  inductance: 2e-3    # henry
  k: 0.1              # volt seconds a radian, and newton metres an ampere
  inertia: 2e-4
  friction: 1e-4
  current_kp: 4
  current_ki: 1600
  speed_kp: 0.4
  speed_ki: 16
  current_limit: 10
  cruise: 150         # radians a second
  stall_speed: 20
  stall_time: 0.03
  rest_time: 0.06
symbols: [running, tripped]
variables: {mode: running}
signals:
  # The controller. It reads only `speed` and `current`.
  enabled: mode == running
  wanted_current: >-
    sampled(pid(cruise - speed, speed_kp, speed_ki, lower=-current_limit, upper=current_limit,
    track=0, tracking=not enabled), period=0.001)
  voltage: >-
    sampled(pid(wanted_current - current, current_kp, current_ki, lower=-supply, upper=supply,
    track=0, tracking=not enabled), period=0.0001)
  # The timer takes a new duty at the start of its next period.
  duty: delay(0.5 + 0.5 * voltage / supply, period=0.0001, initial=0.5)

  # The pulse is centred on the samples, which so see the mean of the current's ripple.
  high: pwm(duty / 2, period=0.0001) + 1 - pwm(1 - duty / 2, period=0.0001)
  # A bridge that has tripped shorts the winding.
  bridge: if(enabled, supply * (2 * high - 1), 0)
  jam: step(at=0.16, after=0.1) - step(at=0.23, after=0.1)
  current: integrator((bridge - resistance * current - k * speed) / inductance)
  speed: integrator((k * current - (friction + jam) * speed) / inertia)
tree:
  repeat: forever
  do:
    sequence:
      - name: drive
        action: {mode: running}
        until: since(abs(speed) > stall_speed) > stall_time
        restart: true
      - name: fault
        action: {mode: tripped}
        until: elapsed >= rest_time
record: [speed, current, wanted_current, duty, mode]
plots:
  - {y: speed, title: Speed (rad/s)}
  - {y: [current, wanted_current], title: Current (A)}
  - {y: mode, title: Mode}
expect:
  - always: abs(speed - cruise) < 0.5
    from: 0.1
    to: 0.16
  # The current loop holds its limit against the jam, and the tree then takes the current away.
  - always: current < 1.25 * current_limit
  - always: mode == tripped and abs(current) < 0.1
    from: 0.22
    to: 0.25
  # The speed loop has tracked 0 meanwhile, so it starts again from there.
  - always: abs(wanted_current - delay(wanted_current)) < 3 or not enabled
    from: 0.25
  - finally: fault.successes == 1 and abs(speed - cruise) < 1
