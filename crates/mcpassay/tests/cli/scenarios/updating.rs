//! Several runs of `test --update` on one file.

use std::process::Stdio;

use super::*;

#[test]
fn an_update_keeps_what_another_stored_while_it_ran() {
    let dir = TestDir::new();
    // The first goes on only once the second has finished.
    dir.write(
        FILE,
        "scenarios:
  - { name: a, steps: [{ call: get, expect: { $.text: go }, retry: 60s, snapshot: true }] }
  - { name: b, steps: [{ call: other, snapshot: true }, { call: other, snapshot: true }] }",
    );
    let state = |text| json!({"tools": {"get": {"text": text}, "other": {"text": "ok"}}});
    let server = crate::latency::drifting::Drifting::http(&dir, "it", &state("stop"));
    let update = |name| dir.command(&["test", "--update", "--filter", name, server.url()]);
    let first = update("^a$").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while server.calls("get") == 0 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    RunOutput::of(&mut update("^b$")).expect(0, &["stored 2 snapshots"]);
    server.change(&state("go"));
    RunOutput::from(first.wait_with_output().unwrap()).expect(0, &["stored 1 snapshot"]);
    dir.on(&server.served, &["test"]).expect(0, &["2 passed"]);
}
