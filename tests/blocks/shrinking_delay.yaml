# A dead time that shrinks to 0 keeps to the tolerance of error control.
solver: {method: auto, dt: 0.1, until: 2.3}
signals:
  lag: max(1 - t / 2, 0)
  late: integrator(transport_delay(sin(t), time=lag, longest=1))
expect:
  - finally: abs(late - ((1 - cos(2)) / 1.5 + cos(2) - cos(t))) < 1e-5
