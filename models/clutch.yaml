# `sign` is dry friction: the plates slip, lock, and are torn loose again by a load. While they are
# locked, `torque` shows what holds them together.
title: A clutch that locks and slips
solver: {method: auto, dt: 0.01, until: 6}
params: {grip: 2, drive: 1}
signals:
  load: step(at=4, after=7)
  torque: grip * sign(engine - wheel)
  engine: integrator(drive - torque, initial=5)
  wheel: integrator((torque - load) / 2)
record: [engine, wheel, torque]
plots:
  - {y: [engine, wheel], title: Speeds}
  - {y: torque, title: The torque through the clutch}
expect:
  # The gap of 5 closes at a rate of 2. Then the wheel takes two thirds of the drive.
  - always: t > 2.49 or abs(engine - wheel - (5 - 2 * t)) < 1e-9
  - always: t < 2.51 or t > 3.99 or abs(engine - wheel) + abs(torque - 2 / 3) < 1e-9
  - finally: abs(engine - 1) + abs(wheel + 2) < 1e-9
