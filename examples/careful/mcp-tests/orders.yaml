name: look up an order
steps:
  - call: get_order
    with: { id: 412 }
    expect: { $.json.status: shipped }
