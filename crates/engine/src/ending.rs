//! How a server's process ends.

use mcpassay_wire::Ending;

use crate::prelude::*;

rules! {
    gate: SMOKE;
    EXITS_ON_EOF: "stdio-exit-on-eof", Warning, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        covers: ["stdio-exit-on-eof"],
        expects: "The server exits when its stdin is closed.",
        why: "Closed stdin is the only sign that a host has quit or crashed. A server that stays piles up, one process for each launch.",
        repair: "When stdin ends, stop timers, close pools and sockets, and exit.",
    }
    CLEAN_EXIT: "smoke-clean-exit", Warning, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        expects: "A server whose stdin is closed exits with code 0.",
        why: "Hosts log any other ending as a crash, and an exception at that point skips the server's own clean-up.",
        repair: "Treat the end of stdin as the normal way to stop, not as a read error.",
    }
    NO_ORPHANS: "smoke-no-orphans", Warning, ALL, STDIO => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        expects: "No child process outlives the server.",
        why: "Nothing will ever stop those children, so they pile up and hold on to ports, locks and memory.",
        repair: "Stop and wait for every child before exiting. In a wrapper script, start the server with `exec`.",
    }
    STOPS_ON_SIGTERM: "smoke-stops-on-sigterm", Warning, ALL, ANY => {
        source: "2026-07-28/basic/transports/stdio#shutdown",
        expects: "A server that is sent SIGTERM exits.",
        why: "Hosts and orchestrators have to kill it, so every restart is slow and skips the server's own clean-up.",
        repair: "Exit from the SIGTERM handler, and do not wait there for clients to leave.",
    }
}

/// For a stdio server whose stdin was closed. None if it was in no state to be checked.
pub fn check(recorder: &CheckRecorder, ending: Option<Ending>) {
    let Some(ending) = ending else {
        let reason = "the server was stuck or dead before the end, which is reported above";
        return recorder.not_tested_all(&[&EXITS_ON_EOF, &CLEAN_EXIT, &NO_ORPHANS], reason);
    };
    let has_exited = recorder.check(&EXITS_ON_EOF, ending.exit.is_some(), || {
        let message = format!(
            "the server was still running {} after its stdin was closed",
            text::duration(ending.waited)
        );
        FindingDraft::server(message)
            .evidence([Evidence::observed("closed stdin, waited, then sent SIGTERM")])
    });
    if !has_exited {
        return check_termination(recorder, &ending);
    }
    if let Some(exit) = &ending.exit {
        recorder.check(&CLEAN_EXIT, exit.is_success(), || {
            FindingDraft::server(format!("when its stdin was closed, the server {exit}"))
                .evidence([Evidence::observed(format!("closed stdin, and the server {exit}"))])
                .evidence(exit.stderr.clone())
        });
    }
    recorder.check(&NO_ORPHANS, ending.orphans.is_empty(), || {
        let evidence = ending
            .orphans
            .iter()
            .take(5)
            .map(|orphan| Evidence::observed(format!("still running: {orphan}")));
        let processes = if ending.orphans.len() == 1 { "process" } else { "processes" };
        FindingDraft::server(format!(
            "the server exited and left {} child {processes} running",
            ending.orphans.len()
        ))
        .evidence(evidence)
    });
}

/// For a process that was sent SIGTERM.
pub fn check_termination(recorder: &CheckRecorder, ending: &Ending) {
    recorder.check(&STOPS_ON_SIGTERM, !ending.ignored_terminate, || {
        FindingDraft::server("the server ignored SIGTERM and had to be killed")
            .evidence([Evidence::observed("sent SIGTERM, waited, then sent SIGKILL")])
    });
}
