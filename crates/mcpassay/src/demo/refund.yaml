name: refund an order
steps:
  - call: create_order
    with: { item: book, customer: ada }
    save: { id: $.json.id }
  - call: create_refund
    with: { order_id: "${id}" }
    expect:
      $.json.status: refunded
      $.json.amount: { gt: 0 }
  - call: create_refund
    with: { order_id: "${id}" }
    expect: { $.is_error: true, $.text: { contains: already refunded } }
