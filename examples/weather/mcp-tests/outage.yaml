scenarios:
  - name: an outage is reported, and the server recovers from it
    steps:
      - { mock: weather, fault: 503 }
      - call: get_forecast
        with: { city: London }
        expect: { $.is_error: true, $.text: { contains: unavailable } }
      - name: it gave up after three tries
        mock: weather
        expect: { $.count: 3 }

      - { mock: weather, fault: none }
      - call: get_forecast
        with: { city: London }
        expect: { $.json.sky: rain }

  - name: a brief failure is not passed on
    steps:
      - call: get_forecast
        with: { city: Oslo }
        expect: { $.json.sky: snow }

  - name: Retry-After is honoured
    steps:
      - { mock: weather, fault: { status: 429, retry_after: 1, times: 1 } }
      - call: get_forecast
        with: { city: London }
        expect: { $.json.sky: rain, $.ms: { gte: 950 } }

  - name: an API that hangs does not hang the server
    steps:
      - { mock: weather, fault: hang }
      - call: get_forecast
        with: { city: London }
        expect: { $.is_error: true, $.text: { contains: in time } }

  - name: garbage is not passed on
    steps:
      - { mock: weather, fault: garbage }
      - call: get_forecast
        with: { city: London }
        expect: { $.is_error: true, $.text: { contains: could not be read } }
