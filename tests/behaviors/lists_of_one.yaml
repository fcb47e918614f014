# Wherever one child is expected, it may be written as a list of one.
solver: {dt: 1, until: 2}
variables: {a: 0}
signals:
  vector: {switch: 0, cases: {1: [5]}, otherwise: [7]}
define:
  twice: {args: [child], node: {repeat: 2, do: [child]}}
tree:
  parallel:
    - {name: timed, timeout: 1, do: [{wait: 5}], with: [force_success]}
    - {name: drawn, maybe: 1, do: [t < 9]}
    - twice: [{set: {a: a + 1}}]
    - {initial: only, machine: {only: [{wait: 9}]}}
expect:
  - finally: timed.failures == 1 and drawn.successes == 1 and a == 2 and vector[0] == 7
