# The kinds that can be said with others. Each group of entries is a section of the reference.
# No inner name is `x`, `y` or `z`, which would hide an element of a vector result.

Sources:
  ramp:
    help: "`offset + slope * (t - at)` from `at` on, and `offset` before."
    example: ramp(slope=2, at=1)
    args: [slope=1, at=0, offset=0]
    node: offset + slope * max(t - at, 0)
  sine:
    help: "`offset + amplitude * sin(2 pi frequency t + phase)`, with the frequency in hertz."
    example: sine(amplitude=2, frequency=0.5)
    args: [amplitude=1, frequency=1, phase=0, offset=0]
    node: offset + amplitude * sin(2 * pi * frequency * t + phase)
  pwm:
    help: >-
      1 for the first share `duty` of each `period`, otherwise 0. `duty` may vary. It is not held:
      its edges are found between rows, unless a fixed method is named, which sees it only at its stages.
      `trim`, `linearize` and `bode` take its mean.
    example: pwm(0.3, period=0.5)
    args: [duty, period=1]
    node: steady(t / require(period, period > 0, '`period` must be above 0') % 1 < duty, clamp(duty, 0, 1))
  chirp:
    help: >-
      `amplitude * sin(2 pi (f0 t + (f1 - f0) t^2 / (2 duration)))`: a sine whose frequency goes
      from `f0` to `f1` hertz in `duration`, and on.
    example: chirp(f0=0.1, f1=2, duration=10)
    args: [f0=0, f1=1, duration=1, amplitude=1]
    node: amplitude * sin(2 * pi * (f0 + (f1 - f0) * t / (2 * duration)) * t)

Arithmetic:
  gain:
    help: "`k * input`."
    example: gain(u, k=3)
    args: [input, k=1]
    node: k * input
  deadband:
    help: "`input - clamp(input, lower, upper)`: 0 inside the band, and the excess outside."
    example: deadband(u, -0.2, 0.2)
    args: [input, lower=-1, upper=-lower]
    node: input - clamp(input, lower, upper)
  quantize:
    help: "`step * round(input / step)`, and the input itself if `step` is 0."
    example: quantize(u, step=0.25)
    args: [input, step=1]
    node: steady(if(step == 0, input, step * round(input / step)), input)

Mathematics:
  wrap:
    help: "`lower + (input - lower) % (upper - lower)`: by default an angle from -pi up to pi."
    example: wrap(7)
    args: [input, lower=-pi, upper=pi]
    signals:
      wrapped: lower + (input - lower) % (upper - lower)
    # The sum can round up to `upper`, which is the same place as `lower`.
    node: if(lower <= input < upper, input, if(lower < upper <= wrapped, lower, wrapped))

Vectors and matrices:
  angle:
    help: "`atan2(v.y, v.x)`: the direction of a vector."
    example: angle(p)
    args: [v]
    node: atan2(v.y, v.x)
  rotate:
    help: "A vector of 2, turned anticlockwise by an angle."
    example: rotate(p, pi / 2)
    args: [v, angle]
    node: dot([[cos(angle), -sin(angle)], [sin(angle), cos(angle)]], v)

Continuous blocks:
  lowpass:
    help: "`y' = (input - y) / tau`. With a `tau` that is fixed at 0 it passes the input on."
    example: lowpass(u, tau=0.5)
    args: [input, tau=1, initial=0]
    signals:
      output: >-
        integrator(if(known(tau == 0), 0, (input - output)
        / require(tau, tau != 0 or known(tau == 0), '`tau` may be 0 only if the params of the model fix it')), initial=initial)
    node: if(known(tau == 0), input, output)
  second_order:
    help: "`y'' + 2 zeta omega y' + omega^2 y = omega^2 input`, with `omega` in radians a second."
    example: second_order(u, omega=4, zeta=0.3)
    args: [input, omega=1, zeta=1, initial=0]
    signals:
      output: integrator(rate, initial=initial)
      rate: integrator(omega^2 * (input - output) - 2 * zeta * omega * rate)
    node: output
  pid:
    help: >-
      `kp + ki/s + kd*filter*s/(s + filter)`, clamped to `lower` and `upper`. With
      `kd` 0 there is no filter. The integral stops while the output is at a limit and `ki * error`
      pushes outward. `feedforward` is added before the clamp. The integral starts at `initial`, and goes
      back there when `reset` comes true. While `tracking` holds, the integral is whatever makes the output
      `track`, so that the controller takes over with no bump. Inside `sampled` it is a digital controller: with the period `T` and
      `a = exp(-filter T)`, it is `kp + ki T / (z - 1) + kd (1 - a) / T (z - 1) / (z - a)`.
    example: pid(1 - u, kp=2, ki=1, upper=5)
    args: [error, kp=1, ki=0, kd=0, filter=100, lower=-inf, upper=inf, reset=false, feedforward=0, initial=0, track=0, tracking=false]
    signals:
      push: ki * error
      stuck: (push > 0 and demand >= upper) or (push < 0 and demand <= lower)
      integral: >-
        integrator(if(stuck, 0, push), initial=initial, reset=reset, tracking=tracking,
        track=clamp(track, lower, upper) - proportional - damping - feedforward)
      slope: if(kd != 0, filter * (error - filtered), 0)
      filtered: integrator(slope)
      proportional: if(kp != 0, kp * error, 0)
      damping: derivative_term(kd, slope, filter)
      demand: proportional + integral + damping + feedforward
    node: clamp(demand, lower, upper)
  friction:
    help: >-
      The force of dry friction, which is to be taken from the other forces:
      `sign(speed) * (kinetic + (static - kinetic) * exp(-(speed / stribeck)^2))`. Under error control
      a body sticks until the other forces exceed `static`, and this is then the force that holds it.
      Under a fixed method that is named, it chatters instead.
    example: friction(u, kinetic=2, static=3)
    args: [speed, kinetic, static=kinetic, stribeck=1e-4]
    signals:
      extra: require(static - kinetic, 0 <= kinetic <= static, '`static` is at least `kinetic`, and that at least 0')
    node: sign(speed) * (kinetic + extra * exp(-(speed / stribeck)^2))

Discrete blocks:
  relay:
    help: >-
      A switch with hysteresis: `on` from when the input is above `upper`, and `off` from when it
      is below `lower`. `initial` says whether it starts on. Under a fixed step it is held.
    example: relay(u, lower=-0.5, upper=0.5)
    args: [input, lower=0, upper=lower, on=1, off=0, initial=false]
    signals:
      is_on: hold(input > upper or (input >= lower and delay(is_on, initial=initial, located=true)), located=true)
    node: require(if(is_on, on, off), lower <= upper, '`lower` is above `upper`')
  rate_limit:
    help: >-
      Follows the input from `initial`, rising by at most `rate` and falling by at most `fall`
      a second. Under a fixed step, each row may differ from the one before by that, so it moves on the row of a step.
      Time for which it is not live does not count.
    example: rate_limit(u, rate=0.5)
    args: [input, rate, fall=rate, initial=0]
    signals:
      # This stands still during a pause.
      clock: live_time(0)
      interval: if(delay(1, located=true), clock - delay(clock, located=true), clock - hold(clock, located=true))
      last: delay(output, initial=initial, located=true)
      # It falls behind where the input's slope passes a limit.
      limits: turning(input - rate * t) + turning(input + fall * t)
      # A limit of `inf` must allow nothing in no time.
      output: steady(clamp(input, last - min(fall, 1e300) * interval, last + min(rate, 1e300) * interval), input)
    node: require(output, rate >= 0 and fall >= 0, '`rate` and `fall` are both sizes, from 0 up')
  backlash:
    help: "Play in a gear: the output stays until the input is `width / 2` away, and then is dragged."
    example: backlash(u, width=0.4)
    args: [input, width=1, initial=0]
    signals:
      output: steady(clamp(delay(output, initial=initial, located=true), turning(input - width / 2), turning(input + width / 2)), input)
    node: require(output, width >= 0, '`width` cannot be negative')
  rising:
    help: "1 on a sample where the condition holds and did not before; at first, `initial` did. Held."
    example: rising(u > 0.5)
    args: [condition, initial=false]
    node: hold(condition and delay(condition, initial=initial) == 0)
  falling:
    help: "1 on a sample where the condition held before and no longer does. Held."
    example: falling(u > 0.5)
    args: [condition, initial=false]
    node: hold(condition == 0 and delay(condition, initial=initial))
  since:
    help: "The time since the condition last held. Until it has, `initial` plus the time since this block started. Held."
    example: since(u > 0.5)
    args: [condition, initial=0]
    signals:
      has_held: condition or delay(has_held)
      # At first, this is the row on which the block starts.
      last: if(condition, row, min(delay(last, initial=1e300), row))
    node: hold((row - last) / (1 / dt) + if(has_held, 0, min(initial, 1e300)))

Measurements:
  peak:
    help: "The greatest value of the input so far: on rows, and under error control between them too."
    example: peak(u)
    args: [input]
    signals:
      output: hold(if(delay(1), max(recent_peak(input), delay(output)), input))
    node: output
  rms:
    help: "`sqrt(integral(input^2) / time)`: the root mean square so far."
    example: rms(u)
    args: [input]
    signals:
      time: integrator(1)
    node: if(time > 0, sqrt(integrator(input^2) / time), abs(input))
  settling_time:
    help: >-
      The time since which `abs(input - target) <= band` has held on every row; `t` while it does
      not hold. That is a value of `t`, even if the block starts late.
    example: settling_time(lowpass(1, tau=0.2), target=1, band=0.02)
    args: [input, target=1, band=0.02]
    signals:
      inside: max(abs(input - target) - band) <= 0
      entered: hold(if(inside and delay(inside), delay(entered), t))
    node: entered
  overshoot:
    help: "How far the input has so far gone beyond `target`, in percent of the step from `initial` to it."
    example: overshoot(second_order(1, omega=5, zeta=0.3), target=1)
    args: [input, target=1, initial=0]
    node: 100 * max(peak((input - target) / require(target - initial, target != initial, '`target` must differ from `initial`')), 0)
  time_of:
    help: >-
      The time at which the input first reached `level` from below, on a line between the two rows around
      it; `t` until it has.
    example: time_of(u, level=0.5)
    args: [input, level]
    signals:
      has_reached: input >= level or delay(has_reached)
      back: if(delay(1) and input >= level, (t - delay(t)) * (input - level) / (input - delay(input)), 0)
      time: hold(if(delay(has_reached), delay(time), t - back))
    node: time
  rise_time:
    help: >-
      The time that the input took from the share `lower` of the step from `initial` to `target`, to
      the share `upper`. Until it is there it gives `t`, so that a response that never rises does not look quick.
    example: rise_time(lowpass(1, tau=0.2), target=1)
    args: [input, target=1, initial=0, lower=0.1, upper=0.9]
    signals:
      share: (input - initial) / require(target - initial, target != initial, '`target` must differ from `initial`')
      has_risen: share >= upper or delay(has_risen)
    node: time_of(share, upper) - has_risen * time_of(share, lower)
  moving_mean:
    help: "The mean of the input over the last `window` of time, or over all the time that it has been live if that is less."
    example: moving_mean(u, window=0.5)
    args: [input, window]
    signals:
      total: integrator(input)
      span: min(live_time(0), require(window, window > 0, '`window` must be above 0'))
    node:
      steady: if(span > 0, (total - transport_delay(total, window)) / span, input)
      instead: input
      window: window
    # A `float` that only grows soon loses what is added to it. So two totals take turns, and each
    # starts again from 0 more than a window before its turn.
    in_single_precision:
      signals:
        turn: ceil(window / dt) + 2
        age: delay(if(age + 1 < 2 * turn, age + 1, 0))
        is_second_turn: age >= turn
        first_total: integrator(input, reset=is_second_turn)
        second_total: integrator(input, reset=not is_second_turn)
        gained: >-
          if(is_second_turn, second_total - transport_delay(second_total, window),
          first_total - transport_delay(first_total, window))
        span: min(live_time(0), window)
      node: if(span > 0, gained / span, input)
  mean_between:
    help: "The mean of the input over the part of the time from `start` to `end` that has passed; the input until then."
    example: mean_between(u, start=0.5, end=1.5)
    args: [input, start, end=inf]
    signals:
      # The share of the coming step that lies in the window.
      share: hold(clamp((min(t + dt, end) - max(t, start)) / dt, 0, 1))
      span: integrator(share)
    node: if(span > 1e-6 * dt, integrator(share * input) / span, input)

Agents and walls:
  wall_push:
    help: >-
      A push away from the nearest wall, of `strength * exp(-gap / range)`, where `gap` is the
      distance to it.
    example: wall_push(strength=50, range=0.2)
    args: [strength=50, range=0.2, pos=pos]
    signals:
      away: pos - nearest_wall(pos)
    node: strength * exp(-norm(away) / range) * unit(away)
  social_force:
    help: >-
      The acceleration of Helbing and Molnar's pedestrian, with circular potentials. It relaxes
      from `velocity` to `desired` in `tau`. Each neighbour within `radius` pushes with
      `strength / range * exp(-distance / range)`, times `behind` if it is outside the field of
      `view`. With `visible` true, those behind a wall do not push, and nor do groups that
      are not in `among`. Add `wall_push` for walls.
    example: social_force([1.3, 0], velocity)
    args: [desired, velocity, tau=0.5, strength=2.1, range=0.3, radius=2, view=200 * pi / 180, behind=0.5, visible=false, among=all]
    signals:
      heading: unit(desired)
      push:
        sum_near: >-
          away * (strength / range * exp(-distance / range)
          * if(dot(away, heading) <= -cos(view / 2), 1, behind))
        radius: radius
        visible: visible
    node: (desired - velocity) / tau + push
  walk:
    help: >-
      The velocity of a person who wants the velocity `desired`, among others and walls, by Tordeux,
      Chraibi and Seyfried's collision-free speed model. The speed keeps `time_gap` to the next person
      ahead, and is 0 at a distance of `size`. Neighbours turn the direction away, by `strength` on
      touching, falling off over `range`. The page on buildings explains `behind`, `keep_right`,
      `squeeze`, `overtake`, `give_way`, `shuffle` and `tuck`. Only the groups in `among` count, and nobody
      behind a wall. Units are metres and seconds.
    example: walk(1.34 * route(exit))
    args: [desired, size=0.34, time_gap=0.9, strength=2.5, range=0.1, behind=0.4, keep_right=0.7, squeeze=0.82, overtake=0.25, give_way=0.5, shuffle=0.12, tuck=0.44, among=all]
    signals:
      # A run warns of a crowd that for a long time gets nowhere with this.
      wish: desired
      want: unit(desired)
      east: want.x
      north: want.y
      # Two people judge who is in front by both their directions, so that they agree. One's own
      # counts a little more, which decides it between two who meet head-on.
      own: 1.25 * want
      push:
        # A fourth power stands for the exponential: it has the same slope on touching, but ends.
        sum_near: >-
          (away + if(dot(own, [other.walk.east, other.walk.north]) < -0.625, keep_right, 0) * [-away.y, away.x])
          * (((size + 4 * range - distance) ^ 2) ^ 2
          * if(dot(away, own + [other.walk.east, other.walk.north]) < 0, 1, behind))
        radius: size + 4 * range
        visible: true
      # Each yields more and then less, in a rhythm of their own, so that no balance of pushes lasts
      # or comes round again. The golden ratio spreads the rhythms evenly.
      temper: 0.618034 * id - floor(0.618034 * id)
      phase: (0.1 + 0.15 * temper) * (t + 100)
      yielding: 1 - give_way + 4 * give_way * abs(phase - floor(phase) - 0.5)
      aim: unit(want + strength / (4 * range) ^ 4 * yielding * push)
      wall: from_wall(pos, size / 2 + 0.1)
      normal: unit(wall)
      shoulder: size / 2 + tuck * size * clamp(dot(aim, normal), -0.5, 0)
      # Who heads straight for a wall goes right up to it, and so reaches even a thin exit.
      room: norm(wall) - if(dot(want, normal) < -0.9, 0.02, shoulder)
      heading: aim + normal * max(min(-10 * room, 0.5) - dot(aim, normal), 0)
      forward: unit(heading)
      # To the next person ahead, and to the next who is ahead and to the left.
      free:
        min_near: "[distance, if(away.x * forward.y > away.y * forward.x, distance, inf)]"
        ahead: heading
        width: 2 * squeeze * size
        # Those further away change nothing. A search is quicker where many have one radius.
        radius: ceil(16 * (size + time_gap * norm(desired))) / 16
        visible: true
        otherwise: inf
      top_speed: norm(desired) * min(norm(heading), 1)
      shuffling: min(shuffle, (free[0] - squeeze * size) * (2 / time_gap))
      speed: clamp(max((free[0] - size) / time_gap, shuffling), 0, top_speed)
      # Who is held up, and has room, steps aside to overtake.
      aside: if(free[0] > size + 4 * range, overtake * (top_speed - speed), 0) * if(free[1] == free[0], -1, 1)
    node: speed * forward + aside * [-forward.y, forward.x]

Actions:
  move_to:
    help: >-
      Running, with the command `velocity` pointing at the target, until `pos` is within `within`
      of it. It slows in the last tick, so as not to overshoot.
    example: move_to([3, 4], speed=1.4)
    args: [target, speed=1, within=0.1, velocity=velocity, pos=pos]
    signals:
      gap: norm(target - pos)
      has_arrived: gap <= within
    node:
      action:
        velocity: if(gap > within, unit(target - pos) * min(speed, gap / period), 0)
      until: has_arrived
  go_to:
    help: >-
      Running, with the command `velocity` along the shortest way to an area, until `pos` is inside it.
      It also goes to a point, which may move, until it is within `within` of that. It fails if there is
      no way. Hand the command to `walk`.
    example: go_to(exit, speed=1.2)
    args: [area, speed=1.34, clearance=0.2, velocity=velocity, pos=pos, within=0.1]
    signals:
      gap: gap_to(area, pos)
      # An agent that stops being active while this holds has one last tick.
      has_arrived: gap <= within
      has_way: reachable(area, pos, clearance)
      heading: if(has_way, route(area, pos, clearance), 0)
    node:
      action:
        velocity: min(speed, gap / period) * heading
      until: has_arrived
      fail_when: not (has_way or has_arrived)
  face:
    help: >-
      Running, with the command `turn` turning `heading` toward the target the short way, at up to
      `rate` radians a second, until it is within `within` of that direction.
    example: face([3, 4], rate=2)
    args: [target, rate=pi, within=0.05, turn=turn, heading=heading, pos=pos]
    signals:
      error: wrap(angle(target - pos) - heading)
    node:
      action:
        turn: if(abs(error) > within, clamp(error / period, -rate, rate), 0)
      until: abs(error) <= within
  wander:
    help: >-
      Draws a point in the box from `lower` to `upper` when it starts, and succeeds once it has
      moved there, as by `move_to`.
    example: wander([0, 0], [10, 10])
    args: [lower, upper, speed=1, within=0.1, velocity=velocity, pos=pos]
    variables:
      goal: pos
    node:
      move_to: goal
      speed: speed
      within: within
      velocity: velocity
      pos: pos
      on_start:
        goal: random(lower + 0 * pos, upper)

Changing trees:
  substitute:
    help: >-
      Ticks `by` in place of `do` while `when` holds. The one that was running is halted before the
      other starts.
    example: "{substitute: u > 0.5, by: {action: {a: 1}}, do: {action: {a: 2}}}"
    args: [when, by, do]
    node: {switch: when != 0, reactive: true, cases: {1: by, 0: do}}
  randomize:
    help: Sets a variable to a uniform draw, and succeeds.
    example: randomize(a, 2, 4)
    args: [variable, lower=0, upper=1]
    node: {set: {variable: "random(lower + 0 * variable, upper)"}}
  maybe:
    help: "With probability `p`, drawn when it starts, runs its child; otherwise fails."
    example: "{maybe: 0.3, do: {wait: 1}}"
    args: [p, do]
    node: {sequence: [chance(p), do]}
  recently:
    help: "1 if the condition has held within the last `seconds`. Held."
    example: recently(u > 0.5, seconds=2)
    args: [condition, seconds]
    node: since(condition, initial=inf) <= seconds
  success_test:
    help: Succeeds, and halts its child, as soon as the condition holds.
    example: "{success_test: u > 0.5, do: {wait: 5}}"
    args: [condition, do]
    node: {selector: [condition != 0, do], reactive: true}
  daemon:
    help: >-
      Running for good: waits until `when` holds, runs its child, whatever comes of that, and waits
      again. Start it with `spawn`, or under `parallel`.
    example: "{daemon: u > 0.5, do: {wait: 1}}"
    args: [when, do]
    node:
      repeat: forever
      do: {force_success: {sequence: [when != 0, {force_success: do}]}}

Working together:
  locked:
    help: >-
      Fails while the variable `lock` is not 0. Otherwise sets it to 1 for as long as its child runs.
    example: "{locked: a, do: {wait: 1}}"
    args: [lock, do]
    node:
      sequence:
        - lock == 0
        - {value: do, on_start: {lock: 1}, on_end: {lock: 0}}
  claim:
    help: >-
      Takes the oldest unit from the queue `pool` into the variable `into`, or fails. Runs its child,
      and puts the unit back however that ends.
    example: "{claim: inbox, into: a, do: {wait: 1}}"
    args: [pool, into, do]
    node:
      sequence:
        - {take: pool, into: into}
        - {value: do, on_end: {pool: "appended(pool, into)"}}

Mocks:
  flaky:
    help: >-
      Runs its child, and then fails if this is call number `on_call`, counted from 1, or else with
      probability `p`. Without a child it ends at once. A call that is halted does not count.
    example: "{flaky: 0.1, on_call: 3, do: {wait: 1}}"
    args: [p=0, on_call=0, do=1]
    variables:
      calls: 0
    node:
      sequence:
        - {value: do, on_success: {calls: calls + 1}, on_failure: {calls: calls + 1}}
        - calls != on_call and not chance(p)
  random_wait:
    help: Running for a time between `lower` and `upper`, which it draws when it starts. Then it succeeds.
    example: random_wait(0.5, 2)
    args: [lower, upper]
    node:
      wait: random(require(lower, 0 <= lower <= upper, '`lower` is from 0 up to `upper`'), upper)
