name: refund an order
tags: [money]
setup:
  - call: create_order
    with: { item: book, customer: ada }
    save: { id: $.json.id, total: $.json.total }
steps:
  - call: create_refund
    with: { order_id: "${id}" }
    expect:
      $.json.status: refunded
      $.json.amount: { gt: 0, equals: "${total}" }
  - name: the order shows the refund
    read: orders://order/${id}
    expect:
      $.json: { subset: { id: "${id}", status: refunded } }
  - name: nothing is paid back twice
    call: create_refund
    with: { order_id: "${id}" }
    expect:
      $.is_error: true
      $.text: { contains: already refunded }
cleanup:
  - call: delete_order
    with: { id: "${id}" }
