//! Progress notifications, and the requests that they report on.

use std::time::Duration;

use mcpassay_wire::{Event, Received, meta};

use super::node::{Node, is_integer};
use super::recent::Recent;
use super::{Scope, Seen, Watcher, listening};
use crate::draft::subject_of;
use crate::prelude::*;

/// A flood is this many reports on one request, at this many a second since it was sent.
const FLOOD: u32 = 200;
const FLOOD_RATE: f64 = 100.0;

rules! {
    gate: CONFORMANCE;
    TOKEN_KNOWN: "progress-token-known", Error, ALL, ANY => {
        source: "2026-07-28/basic/patterns/progress#behavior-requirements",
        expects: "A progress notification carries the `progressToken` that a request supplied, with the same value and type.",
        why: "The client cannot tie it to any request, so the user sees no progress and the timeout is not extended.",
        repair: "Copy `_meta.progressToken` from the request as it is, and report nothing if the request has none.",
    }
    INCREASES: "progress-increases", Error, ALL, ANY => {
        source: "2026-07-28/basic/patterns/progress#progress-flow",
        expects: "Each report on a request has a higher `progress` than the one before.",
        why: "A progress bar stalls or runs backwards, and clients may drop the report.",
        repair: "Keep one rising count for the whole request, across its phases, and skip a report when it has not moved.",
    }
    STOPS: "progress-stops-at-completion", Error, ALL, ANY => {
        source: "2026-07-28/basic/patterns/progress#implementation-notes",
        expects: "No progress follows a request's response.",
        why: "The client has forgotten the token by then, and reports a protocol error.",
        repair: "Stop the timer, and wait for the last report to be written, before returning the result.",
    }
    READABLE: "progress-message-readable", Warning, revision::PROGRESS_MESSAGE, ANY => {
        source: "2026-07-28/basic/patterns/progress#progress-flow",
        expects: "A progress `message` is not blank.",
        why: "Hosts show it in place of their own status text, so the user is left with an empty line.",
        repair: "Say what is being done, or leave `message` out.",
    }
    RATE_LIMITED: "progress-rate-limited", Warning, ALL, ANY => {
        source: "2026-07-28/basic/patterns/progress#implementation-notes",
        expects: "A request does not get hundreds of progress reports at more than 100 a second.",
        why: "The host redraws for each one, and the result queues behind them all.",
        repair: "Report a few times a second at most, or once for each whole percent.",
    }
}

/// One of several HTTP responses, known by when it began. On stdio there is only one stream.
type Stream = Option<Duration>;

struct Work {
    subject: String,
    began: Duration,
    reports: u32,
    latest: Option<(f64, Stream)>,
    answered: Option<(Duration, Stream)>,
}

#[derive(Default)]
pub struct Progress {
    by_token: Recent<Work>,
}

impl Watcher for Progress {
    fn event(&mut self, _: &Scope, event: &Event) {
        if let Event::Sent(sent) = event
            && let Some(token) = sent.progress_token()
        {
            let (subject, began) = (subject_of(sent), sent.at);
            let work = Work { subject, began, reports: 0, latest: None, answered: None };
            self.by_token.insert(token, work);
        }
    }

    fn message(&mut self, seen: &Seen) {
        if seen.message.method() == Some("notifications/progress") {
            return self.report(seen);
        }
        let token = seen.request().and_then(|request| request.progress_token());
        let result = &seen.message.json()["result"];
        // The work of a task goes on after the response that announces it.
        let is_task = result.get("task").is_some() || result["resultType"] == "task";
        if let Some(work) = token.and_then(|token| self.by_token.get_mut(token))
            && !is_task
        {
            work.answered = Some((seen.message.at, stream_of(seen.message)));
            if work.reports > 0 {
                seen.recorder.pass(&STOPS);
            }
        }
    }
}

impl Progress {
    fn report(&mut self, seen: &Seen) {
        let (message, recorder) = (seen.message, seen.recorder);
        let params = &message.json()["params"];
        let token = &params[meta::PROGRESS_TOKEN];
        // A malformed token, or one on a subscription, breaks another rule.
        if !(token.is_string() || is_integer(token)) || listening::is_on_subscription(message) {
            return;
        }
        let is_of_task = params["_meta"].get("io.modelcontextprotocol/related-task").is_some();
        recorder.check(&TOKEN_KNOWN, is_of_task || self.by_token.may_have_held(token), || {
            let number = token.as_str().and_then(|token| token.parse::<i64>().ok());
            let origin = match number.filter(|number| self.by_token.may_have_held(&json!(number))) {
                Some(number) => format!("but the request gave the number {number}"),
                None => "which no request supplied".to_owned(),
            };
            FindingDraft::server(format!(
                "progress cites the token {}, {origin}",
                text::show(token)
            ))
            .at(message, "/params/progressToken")
        });
        if let Some(work) = self.by_token.get_mut(token).filter(|_| !is_replayed(message)) {
            work.check(&seen.root(&INCREASES).optional("params").about(work.subject.as_str()));
        }
    }
}

impl Work {
    fn check(&mut self, params: &Node) {
        let (message, recorder) = (params.seen.message, params.seen.recorder);
        let (stream, progress) = (stream_of(message), params.optional("progress"));
        // Two streams have no order between them.
        if let Some((at, _)) = self.answered.filter(|(_, answered_on)| *answered_on == stream) {
            let draft =
                FindingDraft::new(&self.subject, "progress was reported after the response")
                    .evidence([Evidence::observed("the response to that request arrived").at(at)]);
            return recorder.fail(&STOPS, draft.at(message, "/params/progressToken"));
        }
        match (progress.value().and_then(Value::as_f64), self.latest) {
            (Some(now), Some((before, on))) if on == stream => {
                progress.check(now > before, |_| format!("is {now}, after a report of {before}"));
                self.latest = Some((now, stream));
            }
            (Some(now), None) => self.latest = Some((now, stream)),
            _ => {}
        }
        let words = params.optional("message").under(&READABLE);
        words.check(words.as_str().is_none_or(|words| !words.trim().is_empty()), |_| {
            "of a progress report is blank".to_owned()
        });
        self.reports = self.reports.saturating_add(1);
        let (reports, elapsed) = (self.reports, message.at.saturating_sub(self.began));
        let is_flood =
            reports % FLOOD == 0 && f64::from(reports) > FLOOD_RATE * elapsed.as_secs_f64();
        recorder.check(&RATE_LIMITED, !is_flood, || {
            let said = format!("{reports} progress reports came in {}", text::duration(elapsed));
            FindingDraft::new(&self.subject, said).at(message, "")
        });
    }
}

fn stream_of(message: &Received) -> Stream {
    message.channel.response().map(|response| response.at)
}

fn is_replayed(message: &Received) -> bool {
    let head = message.channel.response().and_then(|response| response.request.http.as_ref());
    head.is_some_and(|head| head.headers.bytes("last-event-id").is_some())
}
