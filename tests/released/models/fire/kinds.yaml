# What household objects do, for `fire_training.yaml`. The range's subtrees are substituted for each
# other as things get worse.
symbols: [cooking, smoking, burning, out]
define:
  # A mutated task: the hob heats up, and the cook now and then turns it down or up.
  cook:
    node:
      parallel:
        - {increase: hob, by: 0.4, upper: 4, every: 1}
        - repeat: forever
          do:
            sequence:
              - wait: random(4, 9)
              - weights: [1, 3]
                random_selector:
                  - {decrease: hob, by: 1, lower: 1.5, every: 0.2}
                  - randomize(hob, 3, 5)
  smoke_up:
    node:
      during: {increase: fumes, by: 0.3, upper: 3, every: 0.5}
      do:
        repeat: forever
        do:
          sequence:
            - wait: 1
            - force_success: {maybe: 0.2 + 0.1 * draught, do: {set: {flames: 1}}}
  blaze:
    node:
      parallel:
        - {increase: flames, by: 0.25 + 0.1 * draught, upper: 8, every: 1}
        - {increase: fumes, by: 0.5, upper: 8, every: 1}
        - action: {}
  cool_down:
    node:
      sequence:
        - {decrease: fumes, by: 0.5, lower: 0, every: 0.5}
        - action: {}

  # What any object does once it is hot enough: it may catch fire, and then burns ever higher.
  flammable:
    args: [fire, heat, ignition, odds, fuel]
    node:
      repeat: forever
      do:
        sequence:
          - wait_until: heat > ignition
          - wait: random(0.5, 2)
          - force_success:
              maybe: odds
              do:
                sequence:
                  - randomize(fire, 0.5, 1.5)
                  - success_test: fire <= 0
                    do: {sequence: [{increase: fire, by: 0.3, upper: fuel, every: 1}, {action: {}}]}
