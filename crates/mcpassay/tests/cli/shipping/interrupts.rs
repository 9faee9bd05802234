//! Ctrl-C at any point of any command that starts a server.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::{Journal, RunOutput, TestDir, testbed};

const REPORTING: [&str; 11] = [
    "check --profile release",
    "smoke",
    "conformance --revision all",
    "lint",
    "security --intrusive",
    "fuzz",
    "test",
    "load --duration 2s",
    "latency --duration 2s --save latency.json",
    "canary old",
    "audit .",
];
const OTHERS: [&str; 7] = [
    "snapshot --shapes --save snapshot.json",
    "accept",
    "generate --out generated",
    "init --config new.yaml",
    "list",
    "call slow --args {\"ms\":300}",
    "monitor --interval 200ms",
];

/// Interrupts as a terminal does, once the server has logged so many events. `INTERRUPTS=N` tries N
/// points of each command.
fn interrupt_each(commands: &[&str], flags: &[&str]) {
    let points = std::env::var("INTERRUPTS").map_or(2, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(12);
    for command in commands {
        for point in 0..points {
            let farthest = [4, 40, 400][point % 3];
            interrupt(command, flags, random.usize(1..=farthest));
        }
    }
}

fn interrupt(command: &str, flags: &[&str], events: usize) {
    let dir = TestDir::new();
    let journal = Journal::on(&dir);
    let old = serde_json::json!({"command": testbed(), "args": ["--log", journal.path()]});
    dir.write("mcpassay.yaml", format!("servers: {{ old: {old} }}\nload: {{ duration: 2s }}"));
    dir.write("mcp-tests/slow.yaml", "steps: [{ call: slow, with: { ms: 300 } }]");
    let mut program = dir.command(&command.split(' ').collect::<Vec<_>>());
    program.args(flags).args(["--", &testbed(), "--log", journal.path()]).process_group(0);
    let errors = std::fs::File::create(dir.path("stderr")).unwrap();
    let mut child = program.stdout(Stdio::null()).stderr(errors).spawn().unwrap();
    while journal.entries().len() < events && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT);

    let mut out = RunOutput::from(child.wait_with_output().unwrap());
    out.stderr = std::fs::read_to_string(dir.path("stderr")).unwrap();
    let place = format!("{command}, after {events} events: {out}");
    // It may have been done by then.
    assert!([130, 0, 1].contains(&out.code) && !out.stderr.contains("panicked"), "{place}");
    journal.assert_no_process_left();
    for path in dir.path("").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(!name.starts_with(".mcpassay-"), "{name} is left by {place}");
        if name.ends_with(".json") {
            let bytes = std::fs::read(&path).unwrap();
            assert!(serde_json::from_slice::<serde_json::Value>(&bytes).is_ok(), "{place}");
        }
    }
    if flags.is_empty() {
        assert!(out.code != 130 || out.stderr.contains("nterrupted"), "{place}");
    } else {
        let out = out.with_record(&dir.path("record.json"));
        assert_eq!(out.record["interrupted"], out.code == 130, "{place}");
    }
}

#[test]
fn a_build_under_audit_ends_with_the_run() {
    let dir = TestDir::new();
    dir.write("source/package.json", "{}").write("published/package.json", "{}");
    let journal = Journal::on(&dir);
    let build = format!("sleep 600 & echo \"{{\\\"child\\\": $!}}\" >{}; wait", journal.path());
    let mut audit = dir.command(&["audit", "source", "--artifact", "published", "--build", &build]);
    let mut child = audit.stdout(Stdio::null()).spawn().unwrap();
    while journal.entries().is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    journal.assert_no_process_left();
}

#[test]
fn a_gate_leaves_a_whole_record_and_no_process() {
    interrupt_each(&REPORTING, &["--output", "json=record.json"]);
}

#[test]
fn any_other_command_says_so_and_leaves_no_half_file_or_process() {
    interrupt_each(&OTHERS, &[]);
}
