//! A closed pipe, a full disk, a file that would fill the memory, and a path that cannot be written.

use crate::support::{RunOutput, TestDir};

const SMOKE: &str = "-- mcpassay demo serve";

fn run(dir: &TestDir, script: &str) -> RunOutput {
    let out = RunOutput::of(&mut dir.shell(script));
    assert!(!out.stderr.contains("panicked"), "{script}: {out}");
    out
}

#[test]
fn a_closed_pipe_changes_no_verdict_and_loses_no_file() {
    let dir = TestDir::new();
    run(&dir, "mcpassay rules | true").expect(0, &[]);
    run(
        &dir,
        &format!("mcpassay smoke --trace --output json=run.json {SMOKE} --faulty 2>&1 | true"),
    )
    .expect(1, &[]);
    run(&dir, "mcpassay report run.json").expect(1, &["tools-structured-conforms"]);
}

#[test]
fn a_full_disk_is_named_and_leaves_the_earlier_file_whole() {
    let dir = TestDir::new();
    run(&dir, &format!("mcpassay smoke {SMOKE} >/dev/full")).expect(3, &["No space left"]);
    // A file system of 8 KiB, in a namespace of our own.
    let script = format!(
        "mkdir small && mount -t tmpfs -o size=8k none small && echo earlier >small/report
         mcpassay smoke --output html=small/report {SMOKE} >/dev/null || echo exit $?; ls -A small; cat small/report"
    );
    dir.write("script", script);
    run(&dir, "unshare --map-root-user --mount bash script")
        .expect(0, &["no space left", "exit 3 report earlier"]);
}

#[test]
fn json_of_too_many_values_is_rejected_before_it_is_parsed() {
    let dir = TestDir::new();
    dir.write("dense.json", format!("[\"],\\\"\",{}0]", "0,".repeat(2_000_000)));
    for command in ["lint --snapshot", "smoke --from", "generate --convert"] {
        run(&dir, &format!("mcpassay {command} dense.json")).expect(2, &["2,000,000 values"]);
    }
}

#[test]
fn an_unwritable_path_is_rejected_before_the_server_starts() {
    let dir = TestDir::new();
    dir.write("file", "");
    for flags in [
        "check --output json=file/out",
        "list --output json=file/out",
        "snapshot --save file/out",
        "latency --save file/out",
        "accept --save file/out",
        "record --save file/out",
    ] {
        run(&dir, &format!("mcpassay {flags} -- touch started")).expect(2, &["file"]);
        assert!(!dir.path("started").exists(), "{flags}");
    }
}
