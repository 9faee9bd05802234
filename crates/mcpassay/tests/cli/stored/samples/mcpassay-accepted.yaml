# Findings that do not fail a run. Say why in `reason`, and give `expires` a last day such as 2027-01-31.
# `mcpassay accept --update` adds new findings and removes those that are gone.
format: 1
findings:
  - fingerprint: "98334bb695953920"
    rule: "tools-structured-conforms"
    subject: "tool get_order"
    severity: error
    message: "/total is a string (\"2499\"), but outputSchema says integer"
    reason: "planted"
    expires: 2999-01-01
