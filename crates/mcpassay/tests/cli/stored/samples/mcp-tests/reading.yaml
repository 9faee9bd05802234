tags: [smoke]
scenarios:
  - name: an order reads as it always has
    steps:
      - call: get_order
        with: { id: 412 }
        snapshot: true

  - name: a customer's orders are hers alone
    steps:
      - call: find_orders
        with: { customer: ADA }
        expect:
          $.json.orders[*].customer: ada
          $.json.orders[*].id: { in_order: [412, 411] }
          $.json.orders:
            each:
              $.total: { type: integer, gt: 0 }
              $.status: { one_of: [paid, refunded] }

  - name: the policy and the prompt
    steps:
      - read: orders://refund-policy
        expect:
          $.text: { contains: refunded once }
      - prompt: review_orders
        with: { customer: ada }
        snapshot: true
      - request: completion/complete
        with:
          ref: { type: ref/prompt, name: review_orders }
          argument: { name: customer, value: a }
        expect:
          $.result.completion.values: [ada]
