# A server that wraps an HTTP API, tested without that API. Run `npm install`, then `mcpassay test`.
servers:
  local:
    command: node
    args: [server.js]
    env: { WEATHER_API_KEY: example-key }

mocks:
  weather:
    env: WEATHER_API_URL
    routes:
      - method: GET
        path: /v1/forecast
        query: { city: London }
        reply: { json: { sky: rain, celsius: 11 } }

      # Given in turn, from the start of each scenario. The last repeats.
      - method: GET
        path: /v1/forecast
        query: { city: Oslo }
        replies: [502, reset, { json: { sky: snow, celsius: -3 } }]

      - method: GET
        path: /v1/forecast
        reply: { status: 404, json: { error: unknown city } }
