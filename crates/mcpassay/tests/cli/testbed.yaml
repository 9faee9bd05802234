# The project file that turns on the fixture rules for the testbed.
tools:
  examples: { get_order: [{ id: 412 }] }
fixtures:
  slow: { call: slow, with: { ms: 600 } }
  failing: fail
  input: [ask_user, ask_url, ask_model, ask_roots]
  task: [{ call: slow, with: { ms: 600 } }, fail, task_only, task_ask]
  change: change
  changing_resource: testbed://counter
  failing_resource: testbed://broken
  failing_prompt: broken
  tokens:
    expired: testbed-expired-91c4
    wrong_audience: testbed-elsewhere-52ab
    narrow_scope: testbed-narrow-07de
    other_user: testbed-grace-63f8
