//! Crashes, hangs, damaged files and retention.

use std::time::Duration;

use serde_json::{Value, json};

use super::rig::{Hook, Running, eventually};
use super::{CALM, Watched, healthy, status};
use crate::latency::drifting::Drifting;
use crate::support::TestDir;

const DB: &str = ".mcpassay/monitor.db";

/// Zero while there is no history.
fn probes(dir: &TestDir, server: &str) -> u64 {
    let out = dir.run(&["monitor", "status", "--format", "json"]);
    assert!(out.code == 0 || out.stderr.contains("no history"), "{out}");
    let status: Value = serde_json::from_str(&out.stdout).unwrap_or_default();
    let mut servers = status["servers"].as_array().into_iter().flatten();
    servers.find(|it| it["name"] == server).map_or(0, |it| it["probes"].as_u64().unwrap())
}

#[test]
fn after_any_kill_the_history_is_whole_and_an_open_alert_is_not_repeated() {
    let hook = Hook::answering(&[]);
    let Watched { dir, server } =
        &Watched::new(&format!("interval: 5ms, webhooks: ['{}']", hook.url));
    server.change(&json!({"down": true}));
    let mut dice = fastrand::Rng::with_seed(8);
    let mut kill_often = || {
        for _ in 0..12 {
            let monitor = Running::start(dir, &CALM);
            std::thread::sleep(Duration::from_millis(dice.u64(0..80)));
            let committed = probes(dir, "shop");
            drop(monitor);
            assert!(probes(dir, "shop") >= committed);
        }
    };
    let run_until = |what: &str, is_done: &dyn Fn(&Value) -> bool| {
        let (before, _monitor) = (probes(dir, "shop"), Running::start(dir, &CALM));
        eventually("more probes", || (probes(dir, "shop") > before + 5).then_some(()));
        eventually(what, || Some(status(dir)).filter(|it| it["undelivered"] == 0 && is_done(it)))
    };
    kill_often();
    run_until("the alert", &|status| status["incidents"][0].is_object());
    // A kill between a delivery and its commit may have repeated it so far, under the same id.
    let delivered = hook.received();
    assert!(!delivered.is_empty() && delivered.iter().all(|alert| *alert == delivered[0]));
    kill_often();
    server.change(&healthy());
    let status =
        run_until("the recovery", &|status| status["incidents"][0]["resolved_at"].is_string());
    assert_eq!(status["incidents"].as_array().unwrap().len(), 1);
    let later: Vec<_> =
        hook.received()[delivered.len()..].iter().map(|it| it["status"].clone()).collect();
    assert_eq!(later, ["resolved"]);
}

#[test]
fn a_hanging_server_or_webhook_delays_nothing_else_and_its_alert_outlives_a_kill() {
    let (dir, stuck, prompt) = (TestDir::new(), Hook::answering(&[0; 20]), Hook::answering(&[]));
    let states =
        [("hangs", json!({"hangs": true})), ("dead", json!({"down": true})), ("fine", healthy())];
    let servers = states.map(|(name, state)| Drifting::http(&dir, name, &state));
    let [hangs, dead, fine] = [0, 1, 2].map(|index| servers[index].url());
    let args = [hangs, dead, fine, "--timeout", "1h", "--interval", "50ms", "--floor", "1h"];
    let hooks = ["--webhook", &stuck.url, "--webhook", &prompt.url];
    let monitor = Running::start(&dir, &[&args[..], &hooks].concat());
    eventually("both webhooks", || stuck.received().pop().and(prompt.received().pop()));
    let before = [dead, fine].map(|url| probes(&dir, url));
    eventually("more probes", || {
        (probes(&dir, dead) > before[0] + 5 && probes(&dir, fine) > before[1] + 5).then_some(())
    });
    assert_eq!(probes(&dir, hangs), 0);
    eventually("one to be left", || (status(&dir)["undelivered"] == 1).then_some(()));
    drop(monitor);

    let attempts = stuck.received().len();
    let _monitor = Running::start(&dir, &[&args[..], &hooks].concat());
    let again = eventually("another attempt", || stuck.received().get(attempts).cloned());
    assert_eq!(prompt.received(), [again]);
}

#[test]
fn a_damaged_newer_or_foreign_file_is_rejected_by_name_and_left_untouched() {
    let watched = Watched::new("");
    let dir = &watched.dir;
    watched.probe(&healthy(), 1);
    let sound = std::fs::read(dir.path(DB)).unwrap();
    let with = |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    for (name, bytes, phrase) in [
        ("newer.db", with(60, &[0, 0, 0, 2]), "newer format 2"),
        ("foreign.db", with(68, &[0; 4]), "not a history of mcpassay's"),
        ("cut.db", sound[..sound.len() / 2].to_vec(), "damaged"),
        ("scribbled.db", with(4 * 4096, &[0xAB; 4096]), "damaged"),
        ("notes.db", "some notes\n".repeat(100).into(), "damaged"),
        ("byte.db", "x".into(), "damaged"),
    ] {
        let file = format!("{name}.d/{name}");
        dir.write(&file, &bytes);
        for command in [&["--once"][..], &["status"], &["mark", "v1"], &["accept"]] {
            dir.run(&[&["monitor"], command, &["--db", &file]].concat())
                .expect(2, &[&file, phrase]);
        }
        assert!(std::fs::read(dir.path(&file)).unwrap() == bytes, "{name} was changed");
        assert_eq!(dir.path(&format!("{name}.d")).read_dir().unwrap().count(), 1, "{name}");
    }
}

#[test]
fn retention_forgets_old_probes_but_not_an_open_incident() {
    let watched = Watched::new("");
    watched.probe(&json!({"down": true}), 3);
    let history = rusqlite::Connection::open(watched.dir.path(DB)).unwrap();
    let age = "UPDATE probes SET at = at - 31 * 86400000 WHERE id < 3;
        UPDATE incidents SET since = 0, alerted_at = 0";
    history.execute_batch(age).unwrap();
    assert_eq!(watched.probe(&json!({"down": true}), 1), [""; 0]);
    let count = history.query_row("SELECT count(*) FROM probes", [], |row| row.get::<_, i64>(0));
    assert_eq!(count.unwrap(), 2);
    assert_eq!(status(&watched.dir)["incidents"][0]["kind"], "down");
}
