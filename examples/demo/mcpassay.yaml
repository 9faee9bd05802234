# Scenarios for the built-in demo server. In this folder, run `mcpassay test`.
servers:
  demo: { command: mcpassay, args: [demo, serve] }
scenarios:
  min_coverage: 100
