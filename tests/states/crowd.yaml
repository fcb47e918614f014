# Arrivals who draw their params and places, go to an exit, and are counted on the way.
solver: {method: euler, dt: 0.1, until: 6}
floor: POLYGON ((0 0, 10 0, 10 20, 0 20, 0 0))
areas:
  entrance: POLYGON ((0 0, 2 0, 2 20, 0 20, 0 0))
  out: POLYGON ((9 0, 10 0, 10 20, 9 20, 9 0))
agents:
  guests:
    count: 3
    source: {arrivals: "min(t, 3)", spacing: 0}
    active: not inside(pos, out)
    params: {mood: random(), seat: scatter(entrance)}
    commands: {velocity: [0, 0]}
    signals:
      pos: integrator(walk(velocity), initial=[1.03, 2 + 5 * id])
    tree: {sequence: [{name: leave, value: "go_to(out, 2)"}, "move_to([0, 0])"]}
signals:
  passed: crossings([[4, 0], [4, 20]])
  spread: sum(guests.pos.x)
  is_drawn: min(guests.mood + guests.seat.x) >= 0
