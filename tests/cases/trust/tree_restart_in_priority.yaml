# `restart` covers a block in the node's `priority`, so the second child has to age again after the gap.
solver: {dt: 1, until: 6}
variables: {chosen: 0}
tree:
  sequence:
    - t != 3
    - selector:
        - {set: {chosen: 1}, priority: 1.5}
        - {set: {chosen: 2}, priority: integrator(1), restart: true}
#= t,chosen
#= 1,1
#= 2,2
#= 4,1
#= 5,1
#= 6,2
