# A kitchen fire for training, after Seo and Yang, "Behavior Tree-based Scenario Development
# Technology to Induce Various Experiences of VR content". Ten objects each have a tree of adaptive
# tasks (over 60 in all): parameterized, substitute, stochastic and mutated.
# Each seed gives another scenario.
title: Fire training
import: [fire/kinds.yaml]
solver: {method: euler, dt: 0.1, until: 150}
params:
  skill: 0.7          # of the trainee, from 0 to 1
  objects: 10
  # range, fan, refrigerator, microwave, toaster, curtain, towel, bin, window, alarm
  places: [[0, 0], [0, 1], [3, 0], [1.5, 0], [-1.2, 0], [-1.5, 1.2], [0.7, 0], [2, 1.5], [-2, 2], [2, 4]]
variables:
  stage: cooking
  hob: 1
  flames: 0
  fumes: 0
  draught: 0
  fan_speed: 0.2
  power: 1
  ringing: 0
  fires: fill(0, objects)       # of the objects other than the range
  own_heat: fill(0, objects)    # from their own working
commands:
  spray: 0
signals:
  was_sprayed: delay(spray)
  burning_rate: fires + [flames, 0, 0, 0, 0, 0, 0, 0, 0, 0]
  heat:
    integrator: >-
      own_heat + 7 * burning_rate - 0.03 * (1 + 0.3 * draught + 4 * spray) * (heat - 20)
      + [6 * hob * power, 0, 0, 0, 0, 0, 0, 0, 0, 0] + 0.07 * (dot(reach, heat) - dot(reach, fill(1, objects)) * heat)
    initial: fill(20, objects)
  # Heat passes between two objects by their distance.
  xs: dot(places, [1, 0])
  ys: dot(places, [0, 1])
  reach: exp(-((fill(xs, objects) - transpose(fill(xs, objects)))^2 + (fill(ys, objects) - transpose(fill(ys, objects)))^2) / 2)
  smoke: integrator(fumes + sum(burning_rate) - (0.05 + 0.2 * fan_speed * power + 0.1 * draught) * smoke)
  fire: sum(burning_rate)
  pan: heat[0]
  hottest_other: max(heat * [0, 1, 1, 1, 1, 1, 1, 1, 1, 1])
agents:
  range:
    tree:
      during:
        set:
          stage: if(flames > 0, burning, if(not power, out, if(pan > 170, smoking, cooking)))
      do:
        switch: stage
        reactive: true
        cases: {cooking: cook, smoking: smoke_up, burning: blaze, out: cool_down}
  fan:
    tree:
      parallel:
        # A parameterized task: the alarm and the trainee change `fan_speed` too.
        - daemon: smoke > 3
          do: {increase: fan_speed, by: 0.1, upper: 1, every: 1}
        - daemon: flames > 1 and power
          do: {sequence: [{maybe: 0.5, do: {set: {draught: draught + 0.2}}}, {wait: 3}]}
        - flammable(fires[1], heat[1], ignition=150, odds=0.4, fuel=2)
  refrigerator:
    tree:
      parallel:
        - substitute: not power
          by: {sequence: [{set: {"own_heat[2]": 0}}, {action: {}}]}
          do: {repeat: forever, do: {sequence: ["randomize(own_heat[2], 0.1, 0.5)", {wait: 10}]}}
        - flammable(fires[2], heat[2], ignition=55, odds=0.1, fuel=5)
  microwave:
    tree:
      parallel:
        - daemon: power
          do:
            sequence:
              - wait: random(5, 30)
              - random_selector:
                  - {maybe: 0.5, do: {increase: "own_heat[3]", by: 0.2, upper: 1, every: 1}}
                  - {decrease: "own_heat[3]", by: 0.2, lower: 0, every: 1}
        - flammable(fires[3], heat[3], ignition=110, odds=0.3, fuel=3)
  toaster:
    tree:
      parallel:
        - daemon: power
          do:
            sequence:
              - wait: random(10, 40)
              - randomize(own_heat[4], 1, 3)
              - {decrease: "own_heat[4]", by: 0.2, lower: 0, every: 1}
        - flammable(fires[4], heat[4], ignition=120, odds=0.4, fuel=2)
  curtain:
    tree: flammable(fires[5], heat[5], ignition=60 - 5 * draught, odds=0.6, fuel=6)
  towel:
    tree:
      substitute: was_sprayed
      by: {action: {}}
      do: flammable(fires[6], heat[6], ignition=120, odds=0.7, fuel=2)
  bin:
    tree: flammable(fires[7], heat[7], ignition=45, odds=0.3, fuel=4)
  window:
    tree:
      substitute: ringing
      # Someone may throw it open, which feeds the fire.
      by: {sequence: [{force_success: {maybe: 1 - skill, do: {increase: draught, by: 0.5, upper: 2, every: 0.5}}}, {action: {}}]}
      do: {repeat: forever, do: {sequence: ["randomize(draught, 0, 0.5)", {wait: 8}]}}
  alarm:
    variables: {threshold: 8}
    tree:
      sequence:
        - randomize(threshold, 6, 25)
        - wait_until: smoke > threshold
        - retry: forever
          do: {sequence: [{wait: 0.5}, chance(0.7)]}
        - say: the alarm rings
        - {wait_until: smoke < 2, on_start: {ringing: 1, fan_speed: 1}, on_end: {ringing: 0}}
  trainee:
    commands: {velocity: [0, 0]}
    signals:
      pos: integrator(velocity, initial=[7, 6])
    tree:
      sequence:
        - wait_until: ringing
        - wait: random(1, 3) + 25 * (1 - skill)
        - move_to([0.5, 1], speed=0.6 + skill, within=0.3)
        - retry: forever
          do: {sequence: [{wait: 1}, {maybe: skill, do: {set: {power: 0}}}]}
        - say: the power is off, with the pan at {round(pan)} degrees
        - daemon: fire > 0 or max(heat) > 45
          do:
            sequence:
              - action:
                  spray: 1
                  flames: max(flames - 2 * skill * dt, 0)
                  fires: max(fires - 2 * skill * dt, 0)
                until: fire == 0 and max(heat) < 40
              - say: the fire is out
record: [stage, pan, hottest_other, fire, smoke, ringing]
plots:
  - {y: [pan, hottest_other], title: Temperatures (°C)}
  - [fire, smoke, stage]
  - {status: range}
results:
  worst_fire: peak(fire)
  out_at: settling_time(fire, target=0, band=0)
expect:
  # The range's subtree is replaced as things get worse, and better.
  - eventually: stage == smoking
  - {whenever: flames > 0, eventually: stage == burning, within: 0.2}
  - {whenever: ringing, eventually: not power, within: 90}
  # Heat spreads to the towel beside the range, which makes none of its own.
  - eventually: heat[6] > 50
  - always: hob <= 5 and flames <= 8
  - finally: fire == 0 and stage == out
