# An argument is checked where it is read, not after its index has moved on.
solver: {dt: 1, until: 5}
params: {route: [[1, 0], [2, 0]]}
variables: {next: 0}
commands: {velocity: [0, 0]}
signals: {pos: "integrator(velocity, initial=[0, 0])"}
tree: {sequence: [next < 2, "move_to(route[next])", {set: {next: next + 1}}]}
expect:
  - finally: pos.x == 2 and next == 2
