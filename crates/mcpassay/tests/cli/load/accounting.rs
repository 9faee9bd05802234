//! Counts, times and the two ways to pace a load.

use super::*;

#[test]
fn every_count_is_the_servers_own_in_each_era_and_form_of_reply() {
    for args in ["", "--sse", "--legacy", "--legacy --sse --no-keep-alive"] {
        let server = paced(&format!("--delay 5ms {args}"));
        let out = load(&TestDir::new(), &server, "--call work --connections 16 --duration 500ms");
        assert_clean(&out);
        let (details, tally) = (details(&out), tally(&server));
        assert_eq!(details["requests"], tally["calls"], "{args}");
        assert_eq!(sum(&details["series"], "requests"), number(&tally["calls"]));
        assert_eq!(sum(&details["histogram"], "count"), number(&tally["calls"]));
        assert_eq!(details["first_event_ms"]["count"], tally["calls"]);
        assert!(number(&details["connect_ms"]["count"]) >= 16.0);
        assert!(number(&tally["most_under_way"]) <= 16.0);
        assert_eq!(tally["sessions_opened"], tally["sessions_closed"]);
        assert_eq!(details["warm_up_requests"], 0);
    }
}

#[test]
fn percentiles_follow_a_known_distribution() {
    let server = paced("--delay 10ms*19,1s");
    let out = load(&TestDir::new(), &server, "--call work --connections 20 --duration 1s");
    let (latency, truth) = (&details(&out)["latency_ms"], tally(&server));
    // Ours include the way there and back. How little that adds is for the benchmark to show.
    for (ours, theirs) in [("p50", "p50_ms"), ("p99", "p99_ms")] {
        assert!(number(&latency[ours]) >= number(&truth[theirs]) * 0.999, "{latency} {truth}");
    }
    assert!(number(&latency["p50"]) < 1000.0 && number(&latency["p99"]) >= 1000.0, "{out}");
    out.expect(0, &["Latency", "█"]);
}

#[test]
fn at_a_fixed_rate_a_stall_shows_in_the_tail() {
    let server = paced("--fault stall --after 20");
    let out = load(&TestDir::new(), &server, "--call work --rate 50 --connections 1 --duration 3s");
    let details = details(&out);
    // A third of the requests were due during the stall, though only one was under way.
    assert!(number(&details["latency_ms"]["p90"]) > 500.0, "{out}");
    assert!(number(&details["latency_ms"]["max"]) >= 1000.0, "{out}");
    assert_eq!(number(&details["requests"]) + number(&details["unsent"]), 150.0);
    assert_eq!(details["series"].as_array().unwrap().len(), 3);
}

#[test]
fn requests_that_find_no_connection_are_counted_and_make_no_pass() {
    let server = paced("--delay 20ms");
    let out =
        load(&TestDir::new(), &server, "--call work --rate 500 --connections 2 --duration 1s");
    let (details, tally) = (details(&out), tally(&server));
    assert!(number(&details["unsent"]) > 300.0 && number(&tally["most_under_way"]) <= 2.0, "{out}");
    assert_eq!(number(&tally["calls"]) + number(&details["unsent"]), 500.0);
    assert_eq!(out.outcomes("load-generator-keeps-up"), ["fail"]);
    assert_eq!(out.outcomes("load-rate-sustained"), ["not-tested"]);
    out.expect(3, &["could not be sent", "of the 500 that were due", "Raise --connections"]);

    let out = load(&TestDir::new(), &paced("--delay 2s"), "--call work --rate 1 --duration 2s ");
    assert_eq!(out.outcomes("load-generator-keeps-up"), ["pass"], "{out}");
}

#[test]
fn a_warm_up_is_sent_but_not_measured() {
    let server = paced("--delay 5ms");
    let out = load(&TestDir::new(), &server, "--call work -c 2 --warm-up 500ms --duration 1s");
    let [warm_up, measured] =
        ["warm_up_requests", "requests"].map(|key| number(&details(&out)[key]));
    assert!(warm_up > 0.0 && warm_up + measured == number(&tally(&server)["calls"]), "{out}");
}

#[test]
fn several_stdio_processes_each_have_many_requests_in_flight() {
    let dir = TestDir::new();
    let server = paced_on_stdio("--delay 200ms --tally tally.jsonl");
    let out = load(&dir, &server, "--call work --connections 12 --processes 3 --duration 1s");
    assert_clean(&out);
    let lines = std::fs::read_to_string(dir.path("tally.jsonl")).unwrap();
    let tallies = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let busy: Value = tallies.filter(|tally| tally["calls"] != 0).collect();
    assert_eq!(sum(&busy, "most_under_way"), 12.0, "{busy}");
    assert_eq!(sum(&busy, "calls"), number(&details(&out)["requests"]));
    assert_eq!(details(&out)["server"]["processes"], 3);
}

#[test]
fn churn_closes_sessions_or_abandons_them() {
    for (churn, closes, abandons) in
        [("close", true, false), ("abandon", false, true), ("both", true, true)]
    {
        let server = paced("--legacy --delay 5ms");
        let args = format!("--call work -c 2 --duration 500ms --churn {churn} --session-length 2");
        let out = load(&TestDir::new(), &server, &args);
        assert_clean(&out);
        let (sessions, tally) = (&details(&out)["sessions"], tally(&server));
        // The server has also seen the session in which the tools were listed.
        assert_eq!(number(&sessions["opened"]) + 1.0, number(&tally["sessions_opened"]));
        assert_eq!(number(&sessions["closed"]) + 1.0, number(&tally["sessions_closed"]));
        assert!(number(&sessions["opened"]) * 2.0 >= number(&tally["calls"]) - 3.0);
        assert_eq!((sessions["closed"] != 0, sessions["abandoned"] != 0), (closes, abandons));
    }
}

#[test]
fn many_connections_work_and_a_limit_on_files_is_explained() {
    let (dir, server) = (TestDir::new(), paced(""));
    let under = |limit: &str| {
        let script = format!("ulimit {limit} 200 && exec \"$@\"");
        let args =
            ["load", "--call", "work", "-c", "500", "--duration", "1s", "--think-time", "1s"];
        let mut command = bare("sh", &dir.path(""));
        RunOutput::of(
            command
                .args(["-c", &script, "sh", crate::support::MCPASSAY])
                .args(args)
                .args(&server.target),
        )
    };
    under("-n").expect(3, &["500 connections need about 600 file descriptors", "ulimit -n 600"]);
    assert_eq!(tally(&server)["methods"], serde_json::json!({}));
    under("-S -n").expect(0, &["no errors"]);
    assert!(number(&tally(&server)["most_connections"]) >= 500.0);
}
