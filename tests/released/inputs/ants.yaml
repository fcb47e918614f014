solver: {dt: 0.5, until: 2}
agents:
  ants:
    count: 2
    signals: {pos: '[id, t]'}
