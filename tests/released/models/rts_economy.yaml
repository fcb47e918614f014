# Reactive planning, after Weber's part of "AI Arborist" (GDC 2017). The root only spawns managers,
# which run for good and talk through the blackboard. A build order goes into working memory; the
# production manager takes each request that can be paid for, and spawns a goal for it; that goal
# claims a worker and gives it back.
title: An RTS economy
solver: {dt: 0.5, until: 240}
symbols: [worker, depot, barracks, soldier]
params: {most_workers: 10}
variables:
  minerals: 50
  workers: 4
  supply: 6
  built_barracks: 0
  soldiers: 0
  requests: {queue: 8, like: worker}
  request: worker
  miners: {queue: most_workers, like: 0}   # the workers that nobody has claimed
  hall_is_busy: 0
  in_training: 0
  depot_ordered: 0
define:
  cost:
    args: [what]
    node: {switch: what, cases: {worker: 50, depot: 100, barracks: 150, soldier: 50}}
  can_start:
    args: [what]
    node:
      switch: what
      cases:
        worker: not hall_is_busy and used < supply
        soldier: built_barracks and used < supply
      otherwise: len(miners) > 1
  construct:
    args: [seconds, site]
    variables: {builder: -1}
    node:
      claim: miners
      into: builder
      do:
        sequence:
          - {send: {site: site, job: building}, to: crew, where: other.id == builder}
          # A success test: the walk ends as soon as the worker is there.
          - {success_test: "norm(crew[builder].pos - site) < 0.5", do: {action: {}}}
          - wait: seconds
          - {send: {job: mining}, to: crew, where: other.id == builder}
  train:
    args: [seconds]
    node: {wait: seconds, on_start: {in_training: in_training + 1}, on_end: {in_training: in_training - 1}}
  produce:
    args: [what]
    node:
      sequence:
        - switch: what
          cases:
            worker:
              # The hall is locked through the blackboard while it trains.
              sequence: [{locked: hall_is_busy, do: train(8)}, {push: workers, into: miners}, {set: {workers: workers + 1}}]
            depot: {construct: 12, site: "[6, 2 + supply / 4]", on_success: {supply: supply + 8, depot_ordered: 0}}
            barracks: {construct: 25, site: [-6, 5], on_success: {built_barracks: 1}}
            soldier: {train: 10, on_success: {soldiers: soldiers + 1}}
        - say: a {what} is ready

  order:
    args: [what, times=1]
    node: {repeat: times, do: {retry: forever, do: {push: what, into: requests}}}
  build_order:
    node: {sequence: ["order(worker, 4)", order(barracks), "order(worker, 2)", "order(soldier, 10)"]}
  income_manager:
    node:
      sequence:
        - {repeat: 4, do: {push: len(miners), into: miners}}
        - {daemon: true, do: {wait: 1, on_success: {minerals: minerals + 0.9 * len(miners)}}}
  supply_manager:
    node:
      daemon: used + 1 >= supply and not depot_ordered
      do: {spawn: pay_for(depot), on_success: {depot_ordered: 1}}
  pay_for:
    args: [what]
    node:
      sequence:
        - wait_until: minerals >= cost(what)
        - set: {minerals: minerals - cost(what)}
        - produce(what)
  production_manager:
    node:
      repeat: forever
      do:
        force_success:
          sequence:
            - wait: 1
            - {take: requests, into: request, where: "can_start(item) and minerals >= cost(item) + 100 * depot_ordered"}
            - {spawn: pay_for(request), capacity: 4}
agents:
  crew:
    count: most_workers
    active: id < workers
    variables: {job: "'mining'", site: [0, 0]}
    commands: {velocity: [0, 0]}
    signals: {pos: "integrator(velocity, initial=[0, 0])"}
    tree:
      substitute: job == 'building'
      by: {sequence: ["move_to(site, speed=2)", {action: {}}]}
      do: {sequence: ["move_to([id - 4.5, -6], speed=2)", "move_to([0, -1], speed=2)"]}
signals:
  used: workers + soldiers + in_training
tree:
  once:
    sequence:
      - spawn: income_manager
      - spawn: supply_manager
      - spawn: production_manager
      - spawn: build_order
record: [minerals, workers, soldiers, supply, used, requests, miners]
plots:
  - [minerals]
  - [workers, soldiers, supply, miners]
  - {paths: [crew]}
expect:
  - always: minerals >= 0 and used <= supply
  - never: soldiers > 0 and not built_barracks
  # A builder leaves the minerals, and comes back.
  - {whenever: len(miners) < workers and t > 5, eventually: len(miners) == workers, within: 60}
  - always: abs(sum(crew.job == building) - (workers - len(miners))) <= 1 or t < 3
  # The hall trains one worker at a time.
  - never: workers > delay(workers, time=7.5, initial=4) + 1
  - finally: workers == 10 and soldiers == 10 and len(requests) == 0
