# A coordinator, after Vehkala's part of "AI Arborist" (GDC 2017). Its tree belongs to a region. It
# keeps an influence map of the region's four lanes, makes the most threatened one the objective, and
# gives roles to the soldiers inside by writing their memory. Each foe has a record of what the
# squad knows of it.
title: A squad and its coordinator
solver: {method: euler, dt: 0.1, until: 60}
symbols: [idle, attack, guard]
params:
  lanes: [2.5, 7.5, 12.5, 17.5]
  post: [2, 10]
variables:
  objective: -1
  target: -1
  announced: -1
agents:
  foes:
    count: 3
    active: t >= 2 + 15 * id and health > 0
    params:
      lane: "[0, 3, 1][id]"
    variables: {health: 10}
    signals:
      pos: integrator([-0.5, 0], initial=[19, lanes[lane]])
      # The blackboard's record of this foe.
      visible: count_near(radius=14, among=[soldiers]) > 0 and health > 0
      unseen_for: since(visible, initial=100)
      threat: visible * exp(-abs(pos.y - lanes) / 2)
  region:
    variables: {influence: [0, 0, 0, 0]}
    params: {corner: [20, 20]}
    tree:
      sequence:
        - set: {influence: 0.9 * influence + 0.1 * sum(foes.threat)}
        - set: {target: max(foes.visible * (foes.id + 1)) - 1}
        - selector:
            - sequence:
                - max(influence) > 0.3
                - set: {objective: "dot(influence == max(influence), [0, 1, 2, 3])"}
                # The first soldier keeps to the post.
                - send: {role: "if(other.id == 0, guard, attack)", orders: "[9 + other.id / 2, lanes[objective]]"}
                  to: soldiers
                  where: min(other.pos < corner)
                  with: [force_success, {cooldown: 1}]
            - sequence:
                - set: {objective: -1}
                - {send: {role: idle}, to: soldiers}
  soldiers:
    count: 5
    variables: {role: idle, orders: [0, 0]}
    commands: {velocity: [0, 0]}
    signals:
      # The last soldier stands outside the region.
      home: if(id < 4, [3, 7 + 2 * id], [23, 10])
      pos: integrator(velocity, initial=home)
      is_firing: tagged(firing)
    tree:
      switch: role
      reactive: true
      cases:
        idle: move_to(home, speed=2)
        guard: move_to(post, speed=2)
        attack:
          sequence:
            - move_to(orders, speed=2.5, within=0.5)
            - guard: target >= 0 and foes[max(target, 0)].unseen_for < 1
              do:
                tags: [firing]
                with: [{breakpoint: "foes[target].health <= 1"}]
                sequence:
                  - wait: 1
                  - {send: {health: other.health - 1}, to: foes, where: other.id == target}
tree:
  daemon: objective >= 0 and objective != announced
  do:
    sequence:
      - say: "lane {objective} is the objective, against foe {target}"
      - set: {announced: objective}
signals:
  attackers: sum(soldiers.role == attack)
  firing_now: sum(soldiers.is_firing)
record: [objective, target, attackers, firing_now]
plots:
  - {y: region.influence, title: The influence map}
  - [objective, attackers, firing_now]
  - {paths: [soldiers, foes]}
expect:
  # Each foe in turn makes its lane the objective, and is stopped well before the post.
  - {eventually: objective == 0, within: 15}
  - {eventually: objective == 3, from: 17, within: 15}
  - {eventually: objective == 1, from: 32, within: 15}
  - always: sum(foes.pos.x < 6) == 0
  - finally: foes[0].health + foes[1].health + foes[2].health <= 0 and attackers == 0
  - {whenever: objective >= 0, eventually: announced == objective, within: 0.2}
  # Only those inside the region get roles.
  - always: soldiers[4].role == idle and attackers <= 3
  - whenever: objective >= 0
    eventually: attackers == 3 and soldiers[0].role == guard
    within: 1.1
  - never: firing_now > attackers + delay(attackers)
