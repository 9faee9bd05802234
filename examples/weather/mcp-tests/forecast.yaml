name: a forecast comes from the API
steps:
  - call: get_forecast
    with: { city: London }
    expect:
      $.json: { equals: { sky: rain, celsius: 11 } }

  - mock: weather
    expect:
      $.count: 1
      $.requests[0].query.city: London
      $.requests[0].headers.authorization: Bearer example-key

  - name: an unknown city is rejected
    call: get_forecast
    with: { city: Atlantis }
    expect: { $.is_error: true, $.text: { contains: no such city } }
