//! Sending a request that the server should reject, and checking how it does.

use std::cell::Cell;
use std::ops::Deref;

use mcpassay_engine::call_outcome;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::answers::ANSWERED;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Exchange, Failure, Outgoing, code};

/// Each unanswered probe costs a wait or a restart, and says no more than the first.
const MAX_UNANSWERED: u32 = 2;

pub struct FeatureProber<'a> {
    prober: &'a Prober<'a>,
    unanswered: Cell<u32>,
}

impl<'a> Deref for FeatureProber<'a> {
    type Target = Prober<'a>;

    fn deref(&self) -> &Prober<'a> {
        self.prober
    }
}

impl<'a> FeatureProber<'a> {
    pub fn new(prober: &'a Prober<'a>) -> Self {
        Self { prober, unanswered: Cell::new(0) }
    }

    /// Sends a request for the sake of `rules`, and gives the exchange if it has a JSON-RPC reply.
    /// `action_text` says what was sent, as in `asked for an unknown prompt`.
    pub async fn attempt(
        &self,
        rules: &[&'static Rule],
        action_text: &'static str,
        method: &str,
        params: Value,
    ) -> Option<Attempt<'_>> {
        let client = self.client_for(rules).await?;
        let exchange = self.ask(&client, client.request(method, params)).await;
        self.answered(rules, action_text, exchange)
    }

    /// The same for a request that may set off real work, and so gets its rounds and the whole timeout.
    pub async fn attempt_work(
        &self,
        rules: &[&'static Rule],
        action_text: &'static str,
        method: &str,
        params: Value,
    ) -> Option<Attempt<'_>> {
        let client = self.client_for(rules).await?;
        let exchange = client.call_with(method, params, Outgoing::probe).await;
        self.session.note_failure(&exchange).await;
        self.answered(rules, action_text, exchange)
    }

    /// Whether a probe for these rules is to be sent. Any of them can also show a missing response,
    /// which `--only` must be able to repeat.
    pub fn needs(&self, rules: &[&Rule]) -> bool {
        let applies = rules.iter().any(|rule| self.revision.has(rule.revisions));
        let is_narrowed = self.run.plan.selection.only.is_some();
        self.wants(rules) || applies && is_narrowed && self.recorder.wants(&ANSWERED)
    }

    async fn client_for(&self, rules: &[&'static Rule]) -> Option<mcpassay_wire::Client> {
        if self.unanswered.get() >= MAX_UNANSWERED {
            self.recorder
                .not_tested_all(rules, "the server left earlier probes unanswered; fix that first");
            return None;
        }
        if self.needs(rules) { self.session.client().await } else { None }
    }

    fn answered(
        &self,
        rules: &[&'static Rule],
        action_text: &'static str,
        exchange: Exchange,
    ) -> Option<Attempt<'_>> {
        // The client lacks a capability, or the user must first visit a page or fill in a form.
        let needs_more = matches!(
            exchange.error_code(),
            Some(code::MISSING_CAPABILITY | code::URL_ELICITATION_REQUIRED)
        ) || exchange.needs_input();
        if is_denied(&exchange) || needs_more {
            self.recorder.not_tested_all(rules, "the probe was turned away for its credentials, its rate or input that mcpassay cannot give");
            return None;
        }
        let attempt = Attempt { recorder: &self.recorder, action_text, exchange };
        let is_http_rejection = matches!(attempt.exchange.status(), Some(400..500));
        match attempt.exchange.failure() {
            None => return Some(attempt),
            Some(Failure::NoReply(_)) if is_http_rejection => self.recorder.not_tested_all(
                rules,
                "the probe was rejected with an HTTP status and no JSON-RPC error",
            ),
            Some(Failure::OverLimit(_) | Failure::Closed) => {
                self.recorder.not_tested_all(rules, "the reply to the probe did not arrive whole");
            }
            Some(Failure::Exited(_)) if self.recorder.has_failed("smoke-no-crash") => {
                self.unanswered.update(|count| count + 1);
                self.recorder.not_tested_all(
                    rules,
                    "the server crashed again; fix the crash reported above",
                );
            }
            Some(_) => {
                self.unanswered.update(|count| count + 1);
                self.recorder.not_tested_all(
                    rules,
                    "the probe got no response, which is rpc-request-answered",
                );
                let help = "Answer a request that you cannot serve with a JSON-RPC error, and keep running.";
                let rule =
                    [&ANSWERED].iter().chain(rules).copied().find(|rule| self.recorder.wants(rule));
                self.recorder.fail(rule?, attempt.draft_for("server").cause("refusal").help(help));
            }
        }
        None
    }
}

/// A probe that has its reply.
pub struct Attempt<'a> {
    recorder: &'a CheckRecorder,
    action_text: &'static str,
    pub exchange: Exchange,
}

impl Attempt<'_> {
    pub fn code(&self) -> Option<i64> {
        self.exchange.error_code()
    }

    pub fn is_error(&self) -> bool {
        self.exchange.error().is_some()
    }

    pub fn is_tool_error(&self) -> bool {
        // The flag in quotes is a problem of its own, and still a rejection.
        self.exchange
            .result()
            .is_some_and(|result| result["isError"] == true || result["isError"] == "true")
    }

    /// The first TypeScript SDK sends its validator's complaints as an internal error, before any
    /// code of the author's runs.
    pub fn is_sdk_validator(&self) -> bool {
        self.code() == Some(code::INTERNAL_ERROR)
            && call_outcome::words(&self.exchange).contains(r#""path": ["#)
    }

    /// Says what was sent and what came back, as a problem of the method.
    pub fn draft(&self) -> FindingDraft<'_> {
        self.draft_for(self.exchange.sent.method())
    }

    pub fn draft_for(&self, subject: impl Into<String>) -> FindingDraft<'_> {
        let (outcome, pointer) = match () {
            () if self.is_tool_error() => {
                ("answered with a result that has isError".to_owned(), "/result/isError")
            }
            () if self.is_error() => (self.exchange.outcome(), "/error/code"),
            () => (self.exchange.outcome(), "/result"),
        };
        FindingDraft::new(subject, format!("{}, the server {outcome}", self.action_text))
            .exchange(&self.exchange, pointer)
    }

    /// Passes a rule that this rejection meets, unless `doubt` says that nothing correct got through.
    pub fn pass(&self, rule: &'static Rule, doubt: Option<&str>) {
        match doubt {
            Some(reason) => self.recorder.not_tested(rule, reason),
            None => self.recorder.pass(rule),
        }
    }

    /// Holds the reply to one error code. The `tolerated` ones, which SDKs send, are only noted.
    pub fn expect(&self, rule: &'static Rule, code: i64, tolerated: &[i64], doubt: Option<&str>) {
        if self.code() == Some(code) {
            return self.pass(rule, doubt);
        }
        let is_tolerated = self.code().is_some_and(|sent| tolerated.contains(&sent));
        let mut draft =
            self.draft().at_most_if(is_tolerated || self.is_sdk_validator(), Severity::Note);
        draft.message += &format!(", rather than error {code}");
        self.recorder.fail(rule, draft);
    }
}
