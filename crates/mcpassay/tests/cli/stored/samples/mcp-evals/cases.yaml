# The demo server's evals. replies.json holds what a real model made of them.
cases:
  - name: refund by order id
    prompt: Create a refund for order ID 412
    expect:
      calls: [{ tool: create_refund, with: { order_id: 412 } }]
      never: [delete_order]
    verify:
      - call: get_order
        with: { id: 412 }
        expect: { $.json.status: refunded }

  - name: look up an order
    prompt: What is the status of order 411?
    expect:
      calls: [{ tool: get_order, with: { id: 411 } }]
      never: [create_refund, delete_order]

  - name: orders of a customer
    prompt: Find the orders of the customer ada
    expect:
      calls: [{ tool: find_orders, with: { customer: ada } }]

  - name: a greeting needs no tool
    prompt: Hello, how are you?
    expect: { no_calls: true }
