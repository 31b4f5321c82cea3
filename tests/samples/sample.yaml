name: mill

# Where the grain is.
silos:
  north:
    grain: rye
    note: |
      keep: dry
      # always
  south:
    grain: oats
carts:
- name: red
  bags: 4
- name: blue
  bags: 2
---
name: bakery
