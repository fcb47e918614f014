# A data node under a decorator of the prelude is live, and counted, only when it is ticked.
solver: {dt: 1, until: 4}
tree:
  parallel:
    - {daemon: t >= 2, do: {integrator: 1, initial: 1, name: awake}}
    - repeat: forever
      do: {substitute: t < 3, by: {wait: 0}, do: {value: t, name: usual}}
record: [awake, awake.successes, usual, usual.successes]
#= t,awake,awake.successes,usual,usual.successes
#= 1,1,0,0,0
#= 2,1,1,0,0
#= 3,2,2,3,1
#= 4,3,3,4,2
