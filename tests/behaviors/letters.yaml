# Deliveries go in order of id after all ticks, and read the sender as it was when it sent.
solver: {dt: 1, until: 2}
agents:
  ring:
    count: 3
    variables: {own: id + 1, trail: 0, inbox: {queue: 2, like: [0, 0]}, cells: [0, 0, 0], got: [0, 0]}
    tree:
      sequence:
        - force_success: {take: inbox, into: got, where: item.x == 2}
        - t == 0
        - {send: {trail: 10 * other.trail + own, inbox: "[own, other.own]", "cells[id]": own}, to: ring}
        - set: {own: 9}
expect:
  - always: min(ring.trail) == 123 and max(ring.trail) == 123
  - always: norm(ring[1].cells - [1, 2, 3]) == 0
  - {always: "len(ring[0].inbox) == 2", to: 0}
  - {always: "len(ring[0].inbox) == 1 and norm(ring[0].got - [2, 9]) == 0", from: 1}
