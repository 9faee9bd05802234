name: of two refunds at once, one is paid
tags: [money]
setup:
  - call: create_order
    with: { item: mug }
    save: { id: $.json.id }
steps:
  - parallel:
      - &refund
        call: create_refund
        with: { order_id: "${id}" }
        expect: { $.is_error: { type: boolean } }
      - *refund
    expect:
      $.results[?@.is_error == false]: { length: 1 }
cleanup:
  - call: delete_order
    with: { id: "${id}" }
