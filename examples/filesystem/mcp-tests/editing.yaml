name: edit a file and move it
# The server cannot delete, so this changes the one file that there is, and cleanup puts it back.
serial: true
setup:
  - call: read_text_file
    with: { path: notes.txt }
    save: { original: $.text }
steps:
  - call: edit_file
    with:
      path: notes.txt
      edits: [{ oldText: tea, newText: coffee }]
    expect:
      $.text:
        all_of: [{ contains: "-Buy tea." }, { contains: "+Buy coffee." }]
  - call: move_file
    with: { source: notes.txt, destination: moved.txt }
  - call: read_text_file
    with: { path: moved.txt }
    snapshot: true
  - call: get_file_info
    with: { path: notes.txt }
    expect:
      $.is_error: true
cleanup:
  - name: move it back, if it was moved
    call: move_file
    with: { source: moved.txt, destination: notes.txt }
    expect:
      $.is_error: { type: boolean }
  - call: write_file
    with: { path: notes.txt, content: "${original}" }
