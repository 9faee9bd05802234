name: read what is there
steps:
  - call: list_allowed_directories
    save:
      folder: { path: $.text, matches: '(?m)^(.*files)$' }
  - call: list_directory
    with: { path: "${folder}" }
    expect:
      $.text: { contains: "[FILE] notes.txt" }
  - call: read_text_file
    with: { path: "${folder}/notes.txt", head: 1 }
    expect:
      $.text: Buy tea.
  - call: search_files
    with: { path: "${folder}", pattern: "*.txt" }
    expect:
      $.text: { matches: 'notes\.txt$' }
  - call: directory_tree
    with: { path: "${folder}" }
    expect:
      $.text: { contains: notes.txt }
