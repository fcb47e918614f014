# An office floor in an alarm. Each person notices it after a while, or on seeing others leave. The
# archive is out of earshot, so a warden fetches the colleague there. Everyone makes for the nearest
# exit, and turns to another when that one is shut or crowded.
title: An alarm on an office floor
solver: {method: euler, dt: 0.05, until: 150, seed: 1, stop_when: left == 0}
params:
  alarm: 5
  smoke: 22 # when the west door shuts
  too_dense: 2
floor: >
  POLYGON ((0 0, 15 0, 15 -1, 17 -1, 17 0, 32 0, 32 6.6, 33 6.6, 33 7.4, 32 7.4, 32 14, 0 14, 0 7.6,
  -1 7.6, -1 6.4, 0 6.4, 0 0))
walls:
  - [[8, 0], [8, 6]]
  - [[15, 0], [15, 6]]
  - [[17, 0], [17, 6]]
  - [[24, 0], [24, 6]]
  - [[8, 8], [8, 14]]
  - [[16, 8], [16, 14]]
  - [[24, 8], [24, 14]]
  - [[0, 6], [6.5, 6]]
  - [[7.5, 6], [8.5, 6]]
  - [[9.5, 6], [15, 6]]
  - [[17, 6], [22.5, 6]]
  - [[23.5, 6], [24.5, 6]]
  - [[25.5, 6], [32, 6]]
  - [[0, 8], [6.5, 8]]
  - [[7.5, 8], [8.5, 8]]
  - [[9.5, 8], [22.5, 8]]
  - [[23.5, 8], [24.5, 8]]
  - [[25.5, 8], [32, 8]]
doors:
  west_door: {wall: [[0, 6.4], [0, 7.6]], open: t < smoke}
areas:
  offices: MULTIPOLYGON (((0 0, 8 0, 8 6, 0 6, 0 0)), ((17 0, 32 0, 32 6, 17 6, 17 0)), ((8 8, 32 8, 32 14, 8 14, 8 8)))
  archive: POLYGON ((0 11.5, 3 11.5, 3 14, 0 14, 0 11.5))
  west: POLYGON ((-1 6.4, -0.5 6.4, -0.5 7.6, -1 7.6, -1 6.4))
  south: POLYGON ((15 -1, 17 -1, 17 -0.5, 15 -0.5, 15 -1))
  east: POLYGON ((32.5 6.6, 33 6.6, 33 7.4, 32.5 7.4, 32.5 6.6))
  east_hall: POLYGON ((29 6, 32 6, 32 8, 29 8, 29 6))
agents:
  staff:
    count: 160
    active: not inside(pos, exit)
    params:
      is_archivist: id == 0
      is_warden: id == 1
      reaction: if(is_archivist, inf, random(2, 25))
      pace: clamp(noise(std=0.2, mean=1.34), 0.8, 1.9)
    variables:
      exit: south
      is_leaving: false
      has_turned: false
    commands:
      velocity: [0, 0]
    signals:
      desk: if(is_archivist, [1, 13], scatter(offices, spacing=0.8))
      pos: integrator(walk(velocity), initial=desk)
      sees_others_leave: count_near(3, where=other.is_leaving, visible=true) >= if(is_archivist, 1, 3)
      is_blocked: not reachable(exit)
      # The queue shows from the corridor. Who stands in it already stays.
      sees_queue: exit == east and density(east_hall) > too_dense and pos.x < 27 and abs(pos.y - 7) < 1
    tree:
      sequence:
        - name: notice
          wait_until: t >= alarm + reaction or sees_others_leave
        - set: {is_leaving: true}
        - name: fetch
          selector:
            - not is_warden
            - sequence: ["go_to(archive, pace)", {wait_until: "staff[0].is_leaving"}]
        - name: choose
          set:
            exit: >
              if(route_length(east) < route_length(south), east,
              if(reachable(west) and route_length(west) < route_length(south), west, south))
        - name: leave
          selector:
            - sequence: [not is_blocked, not sees_queue, "go_to(exit, pace)"]
              reactive: true
            - name: turn
              sequence: [{set: {exit: south, has_turned: true}}, "go_to(exit, pace)"]
signals:
  left: sum(staff.id >= 0)
  leaving: sum(staff.is_leaving)
  by_west: crossings([[-0.2, 6.4], [-0.2, 7.6]])
  by_south: crossings([[15, 0], [17, 0]])
  by_east: crossings([[32, 6.6], [32, 7.4]])
  turned_in_west: sum(staff.has_turned and staff.pos.x < 15)
  turned_in_east: sum(staff.has_turned and staff.pos.x > 17)
results:
  time: t
plots:
  - [left, leaving, by_west, by_south, by_east]
  - {paths: [staff]}
expect:
  - {never: leaving, to: alarm}
  # The archivist leaves only once the warden has come.
  - always: not staff[0].is_leaving or peak(staff[1].pos.x < 8 and staff[1].pos.y > 8)
  - {eventually: turned_in_west > 0, from: smoke}
  - eventually: turned_in_east > 0
  - finally: left == 0 and by_west + by_south + by_east == 160
