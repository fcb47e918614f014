# Each command shows one way in which an action ends, at t = 2.
solver: {dt: 1, until: 3}
commands: {under: 0, halted: 0, both: 0, later: 0, hooked: 0, cells: [0, 0], jobs: queue(2)}
variables: {kept: 0}
tree:
  parallel:
    - sequence: [{set: {under: 5}}, {action: {under: 1, kept: t}, until: t >= 2}]
      reactive: true
    - {action: {hooked: 1}, until: t >= 2, on_success: {hooked: hooked + 7}}
    - {action: {"cells[row % 2]": 1, jobs: "appended(jobs, 4)"}, until: t >= 2}
    - succeed: 1
      parallel:
        - action: {halted: 1, both: 1, later: 1}
        - action: {both: 2}
        - sequence: [{wait: 2}, {set: {later: 1}}]
    - wait: 10
expect:
  - {always: under == 1 and halted == 1 and both == 2 and sum(cells) == 1 and len(jobs) == 1, to: 1}
  - {always: under == 5 and kept == 2 and hooked == 7, from: 2, to: 2}
  - {always: halted == 0 and both == 0 and later == 1, from: 2, to: 2}
  - {always: sum(cells) == 0 and len(jobs) == 0, from: 2}
