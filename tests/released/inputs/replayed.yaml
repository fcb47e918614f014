solver: {dt: 0.05, until: 1}
signals:
  x: table('../stored/decay.csv', column='x')
