# Inactive agents neither ask nor count, also where the active of all groups number as many as one group.
solver: {method: euler, dt: 1, until: 3}
agents:
  line:
    count: 12
    active: id >= t
    signals:
      pos: "[id, 0]"
      near: count_near(1.5)
  posts:
    count: 2
    signals:
      pos: "[3 + 8 * id, 0.5]"
      near: count_near(1.5)
signals:
  # Each of the 11 - t gaps in the line counts twice. The posts are near 2, 3 and 4, and 10 and 11.
  of_line: sum(line.near)
  of_posts: sum(posts.near)
#= t,of_line,of_posts
#= 0,27,5
#= 1,25,5
#= 2,23,5
#= 3,20,4
