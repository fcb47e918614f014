title: Agents that each send a number to another on every row
solver: {dt: 1, until: 1000}
params: {n: 10000}
agents:
  node:
    count: n
    variables: {inbox: {queue: 4, like: 0}, letter: 0, total: 0}
    tree:
      sequence:
        - {send: {inbox: id + t}, to: node, where: other.id == (7 * id + 1) % n}
        - {take: inbox, into: letter}
        - {set: {total: total + letter}}
    record: []
signals: {end: sum(node.total)}
