# PID speed control of a DC motor, whose supply saturates, against a step in the load.
title: PID on a DC motor
solver: {dt: 0.001, until: 4}
params:
  resistance: 1       # ohm
  inductance: 0.05    # henry
  k: 0.1              # volt seconds a radian, and newton metres an ampere
  inertia: 0.005
  friction: 0.001
  supply: 24
  kp: 0.8
  ki: 3
signals:
  target: step(at=0.2, after=100)
  load: step(at=2, after=0.5)
  voltage: pid(target - speed, kp, ki, kd=0.01, lower=-supply, upper=supply)
  current: integrator((voltage - resistance * current - k * speed) / inductance)
  speed: integrator((k * current - friction * speed - load) / inertia)
plots:
  - {y: [speed, target], title: Speed (rad/s)}
  - {y: [voltage, current], title: Voltage (V) and current (A)}
results:
  overshoot_percent: peak(speed) - 100
  recovered_at: settling_time(speed, target=100, band=1)
expect:
  # The integral does not wind up while the supply is at its limit.
  - always: speed < 105
  - eventually: voltage == supply
  # It does remove the error that the load brings: the current then carries load and friction.
  - finally: abs(speed - 100) < 0.01 and abs(current - (load + friction * 100) / k) < 0.01
