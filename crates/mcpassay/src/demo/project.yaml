# The settings of `mcpassay demo`. The time limits are for a machine that is very busy.
fuzz: { cases: 500, duration: 20s }
load:
  mix:
    - { call: get_order, with: { id: 412 } }
    - { list: tools }
  rate: 100
  duration: 3s
latency:
  calls: [{ call: get_order, with: { id: 412 } }]
  duration: 2s
canary:
  calls: [{ call: get_order, with: { id: 412 } }]
