//! Behaviour that no rule of the protocol foresaw: crashing, flooding, and going past our limits.

use mcpassay_model::Origin;
use mcpassay_wire::json::Cut;
use mcpassay_wire::{Event, List, Received};

use super::node::Node;
use super::{Scope, Watcher};
use crate::draft::subject_of;
use crate::prelude::*;

/// On one connection. A chatty server stays a hundred times below these.
const STDERR_FLOOD: usize = 4 << 20;
const NOTIFICATION_FLOOD: usize = 10_000;

rules! {
    gate: SMOKE;
    NO_CRASH: "smoke-no-crash", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#responses",
        expects: "The server keeps running while it is sent valid requests.",
        why: "One request takes every tool away from the user, until the host is restarted.",
        repair: "Find the cause in the stderr shown, and catch errors in each handler so that they become error responses.",
    }
    WITHIN_LIMITS: "smoke-within-limits", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "Messages, lists and schemas stay within limits that lie far above real use.",
        why: "Something that never ends, or nests without end, hangs a client or runs it out of memory.",
        repair: "Find what fails to end. If the server means to do this, raise the limit with `--limit NAME=VALUE`.",
    }
    NO_FLOOD: "smoke-no-flood", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/logging#implementation-considerations",
        expects: "A short session brings at most 10,000 unasked messages and 4 MiB of stderr.",
        why: "Hosts keep stderr in log files and handle every notification, so a flood fills disks and slows the host.",
        repair: "Find the loop that writes without pause, and limit the rate of logs and notifications.",
    }
    PRINTABLE_NAMES: "smoke-printable-names", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool-names",
        expects: "Names hold no control codes, and no invisible or direction-changing characters.",
        why: "Such characters can rewrite a terminal or a log, or make one name pass for another.",
        repair: "Use only visible characters in the names of the server, its tools, prompts and resources.",
    }
}

#[derive(Default)]
pub struct LimitWatcher {
    stderr: usize,
    unasked: usize,
    requests: usize,
}

impl Watcher for LimitWatcher {
    fn event(&mut self, scope: &Scope, event: &Event) {
        let recorder = &scope.recorder;
        // A long run may fairly log for each request.
        let allowance = 1 + self.requests / 100;
        if let Event::Received(message) = event {
            check_size(recorder, message);
        }
        match event {
            Event::Sent(sent) if sent.id().is_some() => self.requests += 1,
            Event::OverLimit(exceeded) => {
                let draft = FindingDraft::server(format!("the server {}", exceeded.what_happened))
                    .cause(exceeded.limit);
                recorder.fail(
                    &WITHIN_LIMITS,
                    draft
                        .evidence(exceeded.evidence.clone())
                        .help(format!("Find what fails to end. {}", exceeded.help())),
                );
            }
            Event::Stderr(chunk) => {
                self.stderr += chunk.len();
                if self.stderr > STDERR_FLOOD * allowance {
                    let draft = FindingDraft::server(format!(
                        "the server wrote more than {} to stderr",
                        text::size(STDERR_FLOOD)
                    ));
                    recorder
                        .fail(&NO_FLOOD, draft.cause("stderr").proof(|| vec![flood_sample(chunk)]));
                    self.stderr = 0;
                }
            }
            Event::Received(message) if message.method().is_some() => {
                self.unasked += 1;
                if self.unasked > NOTIFICATION_FLOOD * allowance {
                    let draft = FindingDraft::server(format!(
                        "the server sent more than {}",
                        text::count(NOTIFICATION_FLOOD, "unasked message")
                    ));
                    recorder.fail(&NO_FLOOD, draft.cause("messages").at(message, ""));
                    self.unasked = 0;
                }
            }
            Event::Closed if recorder.revision.is_some() => {
                [&WITHIN_LIMITS, &NO_FLOOD].into_iter().for_each(|rule| recorder.pass(rule))
            }
            _ => {}
        }
    }
}

/// Whether the rules see all of a message. A tool's large output is checked from its text.
pub fn can_be_checked(message: &Received) -> bool {
    let is_call = || message.request().is_some_and(|request| request.method() == "tools/call");
    message.parsed.cut.is_none_or(|cut| cut == Cut::LargeOutput && is_call())
}

fn check_size(recorder: &CheckRecorder, message: &Received) {
    // The router reports a message that is too deep, and the listing a page that is too large.
    let is_page = || message.request().is_some_and(|it| List::of_method(it.method()).is_some());
    if can_be_checked(message) || message.parsed.cut == Some(Cut::TooDeep) || is_page() {
        return;
    }
    let subject = message.request().map_or_else(|| "server".to_owned(), |it| subject_of(it));
    let size = text::size(message.raw.len());
    let draft = FindingDraft::new(
        subject,
        format!("a message of {size} has too many values to be checked"),
    );
    let help = "Return less at once. If it is meant to be this large, raise --limit message_size=SIZE, which also raises the memory for one message.";
    recorder.fail(&WITHIN_LIMITS, draft.cause("values").at(message, "").help(help));
}

/// From the middle, so that both ends are marked as cut and half a secret is still recognised.
fn flood_sample(chunk: &[u8]) -> Evidence {
    let text = String::from_utf8_lossy(&chunk[..chunk.len().min(300)]);
    Evidence::excerpt(Origin::Stderr, format!("{0}{text}{0}", text::ELLIPSIS).as_bytes(), None)
}

/// Checks a name that will be shown to people, and gives it back if it is safe to show.
pub fn printable<'a>(name: &Node<'a>) -> Node<'a> {
    let bad = name.as_str().and_then(|name| name.chars().find(|c| text::is_deceptive(*c)));
    name.under(&PRINTABLE_NAMES).check(bad.is_none(), |_| {
        format!("holds the unprintable character U+{:04X}", u32::from(bad.unwrap_or_default()))
    })
}
