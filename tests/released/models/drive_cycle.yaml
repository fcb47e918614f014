# A car whose driver follows a speed profile from a CSV file.
title: A car on a drive cycle
solver: {dt: 0.02, until: 100}
params: {mass: 1400, drag: 0.4, rolling: 150}
signals:
  wanted: table('drive_cycle.csv', column='speed')
  pedal: pid(wanted - speed, kp=4000, ki=1500, lower=-6000, upper=4000)
  force: lowpass(pedal, tau=0.2)
  speed: integrator((force - drag * speed^2 - rolling * tanh(speed / 0.1)) / mass, lower=0)
  metres: integrator(speed)
plots:
  - {y: [speed, wanted], title: Speed (m/s)}
  - {y: force, title: Force at the wheels (N)}
results:
  rms_error: rms(wanted - speed)
expect:
  - always: abs(wanted - speed) < 0.7
  # The area under the profile is 1176 m.
  - finally: abs(metres - 1176) < 3
