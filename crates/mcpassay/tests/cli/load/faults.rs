//! Servers that go wrong in mid-run, and a user who interrupts.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;
use crate::latency::drifting::Drifting;

#[test]
fn errors_are_counted_by_kind() {
    for (fault, kind, words) in [
        ("tool-error", "tool", "out of order"),
        ("rpc-error", "protocol", "-32603"),
        ("wrong-id", "protocol", "another id, 7777777"),
        ("server-error", "http", "HTTP 500"),
        ("rate-limit", "rate-limited", "HTTP 429"),
        ("drop", "connection", "closed the connection"),
    ] {
        for form in ["", "--sse --legacy"] {
            let server = paced(&format!("--delay 5ms --fault {fault} --every 2 {form}"));
            let out = load(&TestDir::new(), &server, "--call work -c 4 --duration 300ms");
            out.expect(1, &["errors<=1% does not hold", words]);
            let (details, calls) = (details(&out), number(&tally(&server)["calls"]));
            assert_eq!(number(&details["requests"]), calls, "{out}");
            assert_eq!(number(&details["errors_by_kind"][kind]), (calls / 2.0).floor(), "{out}");
            assert_eq!(details["errors"], details["errors_by_kind"][kind]);
        }
    }
}

#[test]
fn a_server_that_dies_or_hangs_fails_however_few_the_errors() {
    for (server, kind, words) in [
        (paced("--fault die --after 20"), "connection", "stopped answering"),
        (paced("--fault die --after 20 --legacy --sse"), "connection", "stopped answering"),
        (paced_on_stdio("--fault die --after 20"), "connection", "exited with code 7"),
        (paced("--fault hang --after 20"), "timeout", "answered none of the workload's requests"),
        (paced_on_stdio("--fault hang --after 20"), "timeout", "answered none"),
    ] {
        let args = "--call work -c 4 --duration 3s --timeout 3s --threshold errors<=100%";
        let out = load(&TestDir::new(), &server, args);
        assert_eq!(out.expect(1, &[words, "Latency"]).rules("error"), ["load-server-survives"]);
        assert!(number(&details(&out)["errors_by_kind"][kind]) >= 1.0, "{out}");
    }
}

#[test]
fn an_expired_session_is_one_error_and_is_replaced() {
    let server = paced("--legacy --delay 5ms --fault forget --after 2");
    let out = load(&TestDir::new(), &server, "--call work -c 1 --duration 2s --threshold errors<2");
    assert_eq!(details(out.expect(0, &["HTTP 404"]))["sessions"]["opened"], 2);
    assert_eq!(out.outcomes("load-server-survives"), ["pass"]);
}

#[test]
fn the_passive_rules_check_a_sample() {
    for server in
        [paced("--delay 2ms --fault no-content"), paced_on_stdio("--delay 2ms --fault no-content")]
    {
        let out = load(&TestDir::new(), &server, "--call work -c 2 --duration 500ms");
        let finding = out.findings().find(|finding| finding["severity"] == "error").unwrap();
        assert_eq!(
            (&finding["gate"], &finding["subject"]),
            (&"conformance".into(), &"tool work".into())
        );
        assert!(number(&details(&out)["judged_replies"]) <= 20.0, "{out}");
    }
}

#[test]
fn an_interrupt_still_reports() {
    let (dir, server) = (TestDir::new(), paced("--delay 5ms"));
    let args = ["load", "--call", "work", "--duration", "10m", "--output", "json=record.json"];
    let mut command = dir.command(&args);
    let child =
        command.args(&server.target).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while number(&tally(&server)["calls"]) < 50.0 {
        std::thread::sleep(Duration::from_millis(50));
    }
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
    let out =
        RunOutput::from(child.wait_with_output().unwrap()).with_record(&dir.path("record.json"));
    let details = details(out.expect(130, &["Latency", "p95"]));
    assert!(
        number(&details["requests"]) >= 40.0 && number(&details["duration_s"]) < 300.0,
        "{out}"
    );
    assert_eq!(sum(&details["series"], "requests"), number(&details["requests"]));
}

#[test]
fn an_interrupt_lets_each_user_clean_up() {
    let dir = TestDir::new();
    let tools = serde_json::json!({"make": {"text": "7"}, "stall": {"ms": 600_000}, "undo": {"text": "ok"}});
    let server = Drifting::http(&dir, "server", &serde_json::json!({"tools": tools}));
    dir.write(
        "order.yaml",
        "name: order\nsteps: [{ call: make, save: { id: $.text } }, { call: stall }]\n\
         cleanup: [{ call: undo, with: { id: '${id}' } }]",
    );
    let args = "load --scenario order.yaml -c 3 --duration 10m --timeout 5m";
    let mut command = dir.command(&Vec::from_iter(args.split(' ')));
    let child =
        command.arg(server.url()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    crate::monitor::rig::eventually("each user", || (server.calls("stall") == 3).then_some(()));
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
    let out = RunOutput::from(child.wait_with_output().unwrap());
    out.expect(130, &["order / call undo"]);
    assert_eq!((server.calls("make"), server.calls("undo")), (3, 3), "{out}");
}
