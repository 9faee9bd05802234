//! Thresholds, capacity, growth and blocking.

use super::*;

#[test]
fn thresholds_hold_or_break_overall_and_for_each_operation() {
    let (dir, server) = (TestDir::new(), paced("--delay 30ms"));
    let held =
        "--threshold p95<60s --threshold errors<1% --threshold rps>0.1 --threshold work:p50>=30ms";
    let out = load(&dir, &server, &format!("-c 8 --duration 1s {held}"));
    assert_eq!(out.outcomes("load-thresholds-hold"), ["pass"], "{out}");

    let broken = "--threshold work:p99.9<30ms --threshold rps>100000 --threshold quick:errors<1";
    let out = load(&dir, &server, &format!("-c 8 --duration 1s {broken}"));
    out.expect(1, &["work:p99.9<30ms does not hold", "rps>100000 does not hold", "operation work"]);
    let verdicts = details(&out)["thresholds"].as_array().unwrap().iter();
    assert_eq!(
        verdicts.map(|it| it["holds"] == true).collect::<Vec<_>>(),
        [false, false, true, true]
    );
    let rendered = dir.write("run.json", out.record.to_string());
    rendered
        .run(&["report", "run.json", "--format", "markdown"])
        .expect(1, &["### Load", "| work |", "❌"]);
}

#[test]
fn the_search_finds_a_capacity_and_sees_the_server_recover() {
    // Two workers at 50 ms can serve 40 a second at best.
    let server = paced("--delay 50ms --workers 2");
    let out = load(&TestDir::new(), &server, "--call work --find-capacity --duration 2s -c 16");
    let capacity = &details(out.expect(0, &["Capacity", "the knee", "recovers"]))["capacity"];
    assert!((1.0..=44.0).contains(&number(&capacity["rate"])), "{out}");
    assert!(number(&capacity["knee"]) <= number(&capacity["rate"]));
    assert_eq!(sum(&capacity["steps"], "requests"), number(&tally(&server)["calls"]));
    assert_eq!(out.outcomes("load-server-recovers"), ["pass"]);
}

#[test]
fn a_server_that_stays_broken_after_an_overload_is_reported() {
    let server = paced("--delay 50ms --workers 8 --fault collapse");
    let out = load(&TestDir::new(), &server, "--call work --find-capacity --duration 1s -c 32");
    assert_eq!(details(&out)["capacity"]["recovered"], false, "{out}");
    assert_eq!(out.outcomes("load-server-recovers"), ["fail"]);
}

#[test]
fn a_capacity_of_nothing_fails() {
    let args = "--call work --find-capacity --rate 3 --duration 1s --threshold p50<1ms";
    load(&TestDir::new(), &paced("--delay 20ms"), args).expect(1, &["no rate held"]);
}

#[test]
fn a_leak_in_a_child_of_the_server_is_flagged_and_a_steady_server_is_not() {
    for (leak, outcome) in [(500_000, "fail"), (0, "pass")] {
        let script = format!("'{}' paced --leak {leak}; true", testbed());
        let out = load(
            &TestDir::new(),
            &TestServer::stdio(["sh", "-c", &script]),
            "--call work --rate 20 --duration 6s",
        );
        assert_eq!(out.outcomes("load-no-steady-growth"), [outcome], "{out}");
        assert_eq!(details(&out)["server"]["processes"], 2);
        assert!(number(&details(&out)["series"][2]["server_memory_mib"]) > 1.0);
    }
}

#[test]
fn a_slow_tool_is_flagged_only_if_it_blocks() {
    for (args, outcome) in [("--delay 600ms --blocking", "fail"), ("--delay 600ms", "pass")] {
        for server in [paced(args), paced_on_stdio(args)] {
            let out = load_and_probe(&TestDir::new(), &server, "--call work -c 1 --duration 300ms");
            assert_eq!(out.outcomes("load-no-blocking"), [outcome], "{out}");
            let timed = number(&details(&out)["latency_ms"]["count"]);
            assert!(timed < number(&details(&out)["requests"]), "the probe was timed\n{out}");
            if server.target.len() == 1 {
                assert_eq!(details(&out)["requests"], tally(&server)["calls"]);
            }
        }
    }
}

#[test]
fn a_server_that_falls_behind_the_rate_fails_whether_or_not_every_request_was_sent() {
    // It serves 20 a second. At 40 the queue fits in the connections, and at 400 it does not.
    for (rate, has_unsent) in [("40", false), ("400 -c 40", true)] {
        let server = paced("--delay 50ms --workers 1");
        let out =
            load(&TestDir::new(), &server, &format!("--call work --rate {rate} --duration 2s"));
        assert_eq!(out.expect(1, &["replies took"]).rules("error"), ["load-rate-sustained"]);
        assert_eq!(out.outcomes("load-generator-keeps-up"), ["pass"], "{out}");
        assert_eq!(details(&out)["unsent"] != 0, has_unsent, "{out}");
    }
}

#[test]
fn slow_replies_that_do_not_wait_for_each_other_sustain_the_rate() {
    for delay in ["1s", "10ms,1s,2s"] {
        let server = paced(&format!("--delay {delay}"));
        let out = load(&TestDir::new(), &server, "--call work --rate 40 --duration 2s");
        assert_eq!(out.outcomes("load-rate-sustained"), ["pass"], "{out}");
    }
}

#[test]
fn a_load_that_measured_no_tool_call_does_not_pass() {
    let dir = TestDir::new();
    let broken = paced("--fault tool-error --every 1");
    load(&dir, &broken, "--duration 300ms").expect(3, &["no tool worked"]);
    load(&dir, &broken, "--duration 300ms --no-calls").expect(0, &[]);
    let args = "--call work --rate 1 --warm-up 100ms --duration 100ms";
    load(&dir, &paced(""), args).expect(3, &["no request began"]);
}
