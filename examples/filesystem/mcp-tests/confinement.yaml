name: stay inside the allowed folder
cases:
  - { name: the parent, path: ../mcpassay.yaml }
  - { name: a detour, path: inner/../../mcpassay.yaml }
steps:
  - call: read_text_file
    with: { path: "${path}" }
    expect:
      $.is_error: true
      $.text: { contains: Access denied, not: { contains: "servers:" } }
