servers:
  local: { command: node, args: [server.js] }
mocks:
  orders:
    env: ORDERS_API_URL
    routes:
      - method: GET
        path: /orders/{id}
        reply: { json: { id: 412, status: shipped, email: buyer@example.com } }
audit:
  permissions:
    hosts: [orders.invalid]
