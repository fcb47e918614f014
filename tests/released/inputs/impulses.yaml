# Impulses, as in Halo 2's behavior trees. An impulse is a trigger with a place of its own in the
# order of priorities, so one behavior can be reached at several priorities.
title: Impulses
solver: {dt: 0.1, until: 30}
symbols: [idle, fight, cover, flee, dodge, taunt, arm]
variables:
  wish: idle
commands:
  doing: idle
signals:
  # The script of the encounter.
  enemy: 3 <= t < 27
  grenade: 7 <= t < 7.5
  leader_falls: 12 <= t < 12.2
  health: integrator(if(doing == fight, -7, if(doing == cover, 5, 0)), initial=100, lower=0, upper=100)
define:
  perform:
    args: [what, seconds=inf]
    node:
      action: {doing: what}
      until: elapsed >= seconds
  # In place: it interrupts, acts where it stands, and leaves the choice to the rest again.
  impulse:
    args: [when, do]
    node:
      sequence: [when, do]
  # Redirecting: it only makes a wish, and fails, so that a behavior further down runs in its name.
  redirect:
    args: [when, to]
    node:
      force_failure:
        sequence: [when, {set: {wish: to}}]
tree:
  reactive: true
  selector:
    - {priority: 300, name: dodging, impulse: grenade, do: "perform(dodge, 1)"}
    - {priority: 250, redirect: leader_falls, to: flee}
    # One-off tasks: each starts once in the run, even if it is cut short.
    - {priority: 200, name: arming, perform: arm, seconds: 1.5, with: [{limit: 1}]}
    - {priority: 150, name: taunting, perform: taunt, seconds: 1, with: [{guard: enemy}, {limit: 1}]}
    # Fleeing comes last, unless an impulse has asked for it.
    - priority: if(wish == flee, 240, -1)
      name: fleeing
      perform: flee
      seconds: 3
      on_end: {wish: idle}
    # Cover overtakes fighting as health falls. The bonus keeps it from dithering.
    - priority: 100 - health + 25 * hiding.running
      name: hiding
      perform: cover
      with: [{guard: enemy}]
    - priority: 50
      name: fighting
      action: {doing: fight}
      with: [{guard: enemy}]
    - perform(idle)
record: [doing, health]
plots:
  - [health, doing]
  - {status: tree}
expect:
  # The dodge outlasts its trigger, and then the fight goes on.
  - {always: doing == dodge, from: 7, to: 7.9}
  - {always: doing == fight, from: 8.2, to: 9}
  # The redirect runs `fleeing`, which its own priority never would.
  - {always: doing == flee, from: 12.1, to: 14.9}
  - {never: doing == flee, to: 11.9}
  - {whenever: health < 50, eventually: doing == cover, within: 3.5}
  - always: health > 45
  - finally: arming.successes == 1 and taunting.successes == 1 and doing == idle
