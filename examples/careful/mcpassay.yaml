servers:
  local:
    command: node
    args: [src/server.js]
    env: { ORDERS_TOKEN: example-token-1, ORDERS_TIMEOUT_MS: "2000" }
mocks:
  orders:
    env: ORDERS_API_URL
    routes:
      - method: GET
        path: /orders/{id}
        reply: { json: { id: 412, status: shipped, email: buyer@example.com } }
audit:
  min_level: 1
  permissions:
    hosts: [orders.invalid]
