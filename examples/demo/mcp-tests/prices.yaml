name: an item sells at its price
tags: [money]
cases:
  - { name: book, cents: 2499 }
  - { name: lamp, cents: 5900 }
  - { name: pen, cents: 399 }
steps:
  - call: create_order
    with: { item: "${name}" }
    save: { id: $.json.id }
    expect:
      $.json.total: ${cents}
      $.json.sku: { matches: '^[A-Z]{2}-\d{4}$' }
      $.json.customer: guest
cleanup:
  - call: delete_order
    with: { id: "${id}" }
