# 1 / z is a delay, so it too samples only at the multiples of its period.
solver: {dt: 1, until: 9}
variables: {seen: 0}
tree:
  sequence:
    - t >= 1
    - set:
        seen: discrete_transfer_function(t, num=[1], den=[1, 0], period=3)
#= t,seen
#= 3,0
#= 5,0
#= 6,3
#= 9,6
