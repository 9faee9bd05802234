//! Alerts on a full disk, and times with no probes.

use serde_json::json;

use super::rig::{Hook, Running, eventually};
use super::{Watched, healthy, status};
use crate::support::{RunOutput, TestDir};

/// The history and the temporary folder share a small disk, in a namespace of our own.
fn on_small_disk(dir: &TestDir, script: &str) -> std::process::Command {
    let start = "mkdir -p .mcpassay && mount -t tmpfs -o size=2m none .mcpassay
        export TMPDIR=$PWD/.mcpassay; fill() { cat /dev/zero >>.mcpassay/fill; }";
    dir.write("script", format!("{start}\n{script}"));
    dir.shell("exec unshare --map-root-user --mount bash script")
}

#[test]
fn an_outage_on_a_full_disk_alerts_once_and_is_stored_when_there_is_room() {
    let hook = Hook::answering(&[]);
    let Watched { dir, server } =
        &Watched::new(&format!("interval: 50ms, floor: 1h, webhooks: ['{}']", hook.url));
    // Each step waits for a file of its name, and ends with the test's process.
    let script = "step() { until [ -e $1 ]; do kill -0 $$ || exit; sleep 0.05; done; }
        (until mcpassay monitor status | grep -q uptime; do kill -0 $$ || exit; done; fill; touch full
         step free; rm .mcpassay/fill
         step look; mcpassay monitor status --format json >draft; mv draft status.json) &
        exec mcpassay monitor";
    let _monitor = Running::spawn(dir, &mut on_small_disk(dir, script));
    let read = |name| std::fs::read_to_string(dir.path(name)).ok();
    let logged = |words| eventually(words, || read("monitor.log").filter(|it| it.contains(words)));
    eventually("a full disk", || read("full"));
    logged("Alerts are still sent");
    server.change(&json!({"down": true}));
    eventually("the alert", || hook.received().pop());
    server.change(&healthy());
    eventually("the recovery", || hook.received().get(1).cloned());
    dir.write("free", "");
    logged("being written again");
    dir.write("look", "");
    let status: serde_json::Value =
        eventually("the status", || read("status.json")).parse().unwrap();
    let sent: Vec<_> = hook.received().iter().map(|alert| alert["status"].clone()).collect();
    assert_eq!(sent, ["firing", "resolved"]);
    assert!(
        status["incidents"][0]["resolved_at"].is_string() && status["undelivered"] == 0,
        "{status}"
    );
}

#[test]
fn a_monitor_that_starts_on_a_full_disk_alerts_and_harms_no_history() {
    for earlier in ["", "mcpassay monitor --once;"] {
        let hook = Hook::answering(&[]);
        let Watched { dir, server } = &Watched::new(&format!("webhooks: ['{}']", hook.url));
        server.change(&json!({"down": true}));
        let script = format!(
            "{earlier} fill; mcpassay monitor --once; echo exit $?; mcpassay monitor status
             rm .mcpassay/fill; mcpassay monitor --once; mcpassay monitor status"
        );
        let probes = if earlier.is_empty() { "0 of 1 probe" } else { "0 of 2 probes" };
        let out = RunOutput::of(&mut on_small_disk(dir, &script));
        out.expect(0, &["FIRING shop is down", "exit 3", probes]);
        assert!(earlier.is_empty() || out.stdout.contains("0 of 1 probe"), "{out}");
        assert_eq!(hook.received().len(), 1, "{out}");
    }
}

#[test]
fn time_without_probes_is_unknown_and_not_uptime() {
    let watched = Watched::new("");
    let dir = &watched.dir;
    watched.probe(&healthy(), 4);
    let shop = || status(dir)["servers"][0].clone();
    assert_eq!([&shop()["uptime_percent"], &shop()["unknown_percent"]], [100.0, 0.0]);

    let history = rusqlite::Connection::open(dir.path(".mcpassay/monitor.db")).unwrap();
    history.execute_batch("UPDATE probes SET at = at - 3600000 WHERE id < 3").unwrap();
    let paused = shop();
    assert!(paused["uptime_percent"].as_f64().unwrap() < 10.0, "{paused}");
    assert!(
        paused["unknown_percent"].as_f64().unwrap() > 90.0 && paused["state"] == "up",
        "{paused}"
    );
    dir.run(&["monitor", "status"])
        .expect(0, &["at least", "4 of 4 probes", "no probe was stored from"]);

    history.execute_batch("UPDATE probes SET at = at - 3600000").unwrap();
    let stopped = shop();
    assert!(
        stopped["state"] == "unknown" && stopped["gaps"].as_array().unwrap().len() == 2,
        "{stopped}"
    );
}
