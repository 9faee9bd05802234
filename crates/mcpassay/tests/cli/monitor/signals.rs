//! Being asked to stop.

use nix::sys::signal::Signal;
use serde_json::json;

use super::rig::{Running, eventually};
use super::{CALM, Watched};
use crate::support::bare;

#[test]
fn a_scenario_under_way_cleans_up() {
    let Watched { dir, server } = &Watched::new("scenarios: [order.yaml]");
    server.change(&json!({"tools": {"stall": {"ms": 600_000}, "undo": {"text": "ok"}}}));
    dir.write("order.yaml", "name: order\nsteps: [{ call: stall }]\ncleanup: [{ call: undo }]");
    let mut monitor = Running::start(dir, &["--timeout", "5m"]);
    eventually("the scenario", || (server.calls("stall") == 1).then_some(()));
    monitor.signal(Signal::SIGTERM);
    assert_eq!((monitor.exit_code(), server.calls("undo")), (Some(130), 1));
}

#[test]
fn under_nohup_it_outlives_its_terminal() {
    let Watched { dir, server } = &Watched::new("interval: 20ms, calls: [{ call: find }]");
    let await_probes = || {
        let before = server.calls("find");
        eventually("more probes", || (server.calls("find") > before + 3).then_some(()));
    };
    let mut nohup = bare("nohup", &dir.path(""));
    nohup.args([env!("CARGO_BIN_EXE_mcpassay"), "monitor"]).args(CALM);
    let mut monitor = Running::spawn(dir, &mut nohup);
    await_probes();
    monitor.signal(Signal::SIGHUP);
    await_probes();
    monitor.signal(Signal::SIGTERM);
    assert_eq!(monitor.exit_code(), Some(130));
}
