//! Whether each ordinary request gets its answer, and whether the server lives through it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpassay_wire::{Event, Exchange, Exit, Failure, Purpose, lock};

use super::{Scope, Watcher};
use crate::draft::subject_of;
use crate::listing::is_denied;
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    ANSWERED: "rpc-request-answered", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "Each request gets exactly one response.",
        why: "Without a response the host waits for its timeout, and the user sees the server hang.",
        repair: "Answer on every path, with a JSON-RPC error if the handler fails.",
    }
}

/// When and how the process of an HTTP server last exited.
pub type LastExit = Arc<Mutex<Option<(Duration, Exit)>>>;

pub struct Answers {
    last_exit: LastExit,
    /// Once the connection has gone, later requests fail for the same cause.
    is_lost: bool,
    /// A request whose connection broke. The server's exit may explain it a moment later.
    cut_off: Option<Exchange>,
}

impl Answers {
    pub fn new(last_exit: LastExit) -> Self {
        Self { last_exit, is_lost: false, cut_off: None }
    }

    fn check(&mut self, recorder: &CheckRecorder, exchange: &Exchange) {
        let is_ours_to_check =
            exchange.sent.purpose == Purpose::Ordinary && exchange.sent.id().is_some();
        let Some(failure) = exchange.failure() else {
            self.is_lost = false;
            return recorder.pass(&ANSWERED);
        };
        let is_loss =
            matches!(failure, Failure::Exited(_) | Failure::Broken(_) | Failure::Unreachable(_));
        let is_echo_of_loss = is_loss && self.is_lost;
        // Over HTTP a probe loses only its own connection.
        let is_telling = is_ours_to_check || exchange.sent.http.is_none();
        self.is_lost |= is_loss && is_telling && exchange.sent.id().is_some();
        if !is_ours_to_check || is_echo_of_loss || is_denied(exchange) {
            return;
        }
        match failure {
            Failure::Exited(exit) => crashed(recorder, exchange, exit),
            Failure::Broken(_) | Failure::Unreachable(_) => self.cut_off = Some(exchange.clone()),
            Failure::NoReply(Some(body)) if body.is_garbled_message() => {}
            Failure::NoReply(_) if super::http::explains_silence(recorder, exchange) => {}
            Failure::NoReply(_) => recorder.fail(&ANSWERED, unanswered(exchange)),
            Failure::TimedOut { .. } => {
                let help = "Answer on every path. If the work really takes this long, send progress notifications or raise --timeout.";
                recorder.fail(&ANSWERED, unanswered(exchange).help(help));
            }
            Failure::OverLimit(_)
            | Failure::Unfinished(_)
            | Failure::NotPermitted(_)
            | Failure::Closed => {}
        }
    }
}

impl Watcher for Answers {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let recorder = &scope.recorder;
        match event {
            Event::Finished(exchange) => self.check(recorder, exchange),
            Event::Closed => {
                let last_exit = lock(&self.last_exit).clone();
                match (self.cut_off.take(), last_exit) {
                    (Some(exchange), Some((at, exit))) if at >= exchange.sent.at => crashed(
                        recorder,
                        &Exchange { reply: Err(Failure::Exited(exit.clone())), ..exchange },
                        &exit,
                    ),
                    (Some(exchange), _) => recorder.fail(&ANSWERED, unanswered(&exchange)),
                    (None, _) if recorder.revision.is_some() => {
                        recorder.pass(&super::excess::NO_CRASH)
                    }
                    (None, _) => {}
                }
            }
            _ => {}
        }
    }
}

fn unanswered(exchange: &Exchange) -> FindingDraft<'_> {
    let message =
        format!("{} got no response: the server {}", exchange.sent.method(), exchange.outcome());
    FindingDraft::new(subject_of(&exchange.sent), message).exchange(exchange, "")
}

fn crashed(recorder: &CheckRecorder, exchange: &Exchange, exit: &Exit) {
    let message = format!("the server {exit} before it answered {}", exchange.sent.method());
    recorder.fail(
        &super::excess::NO_CRASH,
        FindingDraft::new(subject_of(&exchange.sent), message).exchange(exchange, ""),
    );
}
