on: [push, pull_request]
jobs:
  test:
    # A runner that has mcpassay installed.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: npm test
