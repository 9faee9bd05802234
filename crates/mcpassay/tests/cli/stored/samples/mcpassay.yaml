format: 1
servers:
  local: { command: mcpassay, args: [demo, serve] }
  faulty: { command: mcpassay, args: [demo, serve, --faulty] }
tools:
  allow: ["create_*"]
  examples: { get_order: [{ id: 412 }] }
snapshot: snapshot.json
rule_set: rules.json
latency: { baseline: latency.json }
profiles:
  ci: { fail_on: error }
