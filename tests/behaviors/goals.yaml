# Copies tick oldest first, start afresh, and keep only the arguments that they do not write.
solver: {dt: 1, until: 9}
variables: {trail: 0, starts: 0}
define:
  mark:
    args: [digit, seconds, into]
    variables: {twice: 2 * digit}
    signals: {age: integrator(1)}
    node:
      once:
        wait_until: age >= seconds
        on_success: {into: 10 * into + twice}
tree:
  sequence:
    - t < 4
    # Three goals are due on rows 3, 4 and 4. The fourth finds no room.
    - {spawn: "mark(t + 1, [2, 2, 1, 1][row], trail)", capacity: 3, on_success: {starts: starts + 1}}
expect:
  - always: trail == [0, 0, 0, 2, 246, 246, 246, 246, 246, 246][row]
  - finally: starts == 3
