solver: {dt: 0.1, until: 3}
variables: {free: [1, 1], which: 0, level: 0, slow: 10}
tree:
  once:
    parallel:
      # It gives back the element that it took, though the index has changed, when it is halted.
      - force_success:
          timeout: 1
          do: {semaphore: "free[which]", do: {action: {which: 1}, tags: [holding]}}
      # Four changes a tick, and one each 2.5 ticks.
      - {increase: level, by: 1, every: 0.025, upper: 50}
      - {decrease: slow, every: 0.25, lower: 0}
expect:
  - always: free[0] == (t >= 1) and free[1] == 1
  - always: tagged(holding) == (t < 1)
  - always: level == min(4 * row, 50)
  - always: slow == max(10 - floor(row / 2.5), 0)
