//! One thing that we sent, and what came of it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcpassay_model::{Evidence, Limits, RunError, text};
use serde_json::Value;

use crate::http::Response;
use crate::{Exit, Received, Sent, Stderr, Stray};

#[derive(Clone, Debug)]
pub struct Exchange {
    pub sent: Arc<Sent>,
    /// The status and headers, over HTTP.
    pub response: Option<Arc<Response>>,
    pub reply: Result<Arc<Received>, Failure>,
    pub elapsed: Duration,
    pub stderr: Stderr,
}

#[derive(Clone, Debug)]
pub enum Failure {
    /// It is over with no JSON-RPC reply, as is right for a notification. This is what came instead.
    NoReply(Option<Arc<Stray>>),
    TimedOut {
        waited: Duration,
        despite_progress: bool,
    },
    Exited(Exit),
    /// The connection could not be made.
    Unreachable(Arc<RunError>),
    /// The connection broke, for this reason.
    Broken(String),
    OverLimit(LimitExceeded),
    /// The call became a task that gave no result. This is what the server did instead.
    Unfinished(String),
    /// The call was not sent, for this reason.
    NotPermitted(String),
    /// We closed the connection ourselves.
    Closed,
}

/// The server went past one of the [`Limits`].
#[derive(Clone, Debug)]
pub struct LimitExceeded {
    /// As in [`Limits::NAMES`].
    pub limit: &'static str,
    /// What the server did, such as `sent a line of more than 64 MiB`.
    pub what_happened: String,
    pub evidence: Vec<Evidence>,
}

impl LimitExceeded {
    pub(crate) fn new(limit: &'static str, what_happened: String) -> Self {
        Self { limit, what_happened, evidence: Vec::new() }
    }

    pub(crate) fn oversize(what: &str, limits: &Limits, start: &[u8]) -> Self {
        let what_happened = format!("sent {what} of more than {}", text::size(limits.message_size));
        let evidence = Evidence::excerpt(mcpassay_model::Origin::Received, start, None);
        Self { limit: "message_size", what_happened, evidence: vec![evidence] }
    }

    pub fn help(&self) -> String {
        let example = if self.limit == "message_size" { "SIZE" } else { "N" };
        format!(
            "If the server means to do this, raise the limit with --limit {}={example}.",
            self.limit
        )
    }
}

/// Completes a sentence that begins "the server".
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoReply(Some(stray)) if stray.syntax.is_some() => {
                f.write_str("answered with something that is not JSON")
            }
            Self::NoReply(Some(_)) => f.write_str("answered with JSON that is not JSON-RPC"),
            Self::NoReply(None) => f.write_str("sent no JSON-RPC reply"),
            Self::TimedOut { waited, despite_progress: false } => {
                write!(f, "did not answer within {}", text::duration(*waited))
            }
            Self::TimedOut { waited, despite_progress: true } => {
                write!(
                    f,
                    "reported progress for {} without ever answering",
                    text::duration(*waited)
                )
            }
            Self::Exited(exit) => exit.fmt(f),
            Self::Unreachable(run_error) => {
                write!(f, "could not be reached: {}", run_error.message)
            }
            Self::Broken(cause) | Self::Unfinished(cause) => f.write_str(cause),
            Self::NotPermitted(reason) => write!(f, "was not called, because {reason}"),
            Self::Closed => f.write_str("had been disconnected"),
            Self::OverLimit(exceeded) => f.write_str(&exceeded.what_happened),
        }
    }
}

impl Exchange {
    pub fn message(&self) -> Option<&Arc<Received>> {
        self.reply.as_ref().ok()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.reply.as_ref().err()
    }

    /// A reply with a result and `"error": null` still counts as a result, so that the run goes on.
    pub fn result(&self) -> Option<&Value> {
        let json = self.message()?.json();
        // Of a response that has both members, the one that says something is taken.
        let is_filler = |result: &Value| match result.as_object() {
            Some(members) => {
                members.is_empty() && json["error"]["code"].as_i64().is_some_and(|code| code != 0)
            }
            None => result.is_null() && !json["error"].is_null(),
        };
        json.get("result").filter(|result| !is_filler(result))
    }

    /// Whether there is a result without `isError`. It may still ask for input, or stand for a task.
    pub fn has_worked(&self) -> bool {
        self.result().is_some() && !self.is_tool_error()
    }

    /// Whether there is a result with `isError: true`.
    pub fn is_tool_error(&self) -> bool {
        self.result().is_some_and(|result| result["isError"] == true)
    }

    /// Whether there is a result that asks for another round.
    pub fn needs_input(&self) -> bool {
        self.result().is_some_and(|result| result["resultType"] == "input_required")
    }

    pub fn error(&self) -> Option<&Value> {
        self.message()?.json().get("error").filter(|_| self.result().is_none())
    }

    /// A code in quotes is read too, so that this one problem does not make every code wrong.
    pub fn error_code(&self) -> Option<i64> {
        let code = &self.error()?["code"];
        code.as_i64().or_else(|| code.as_str()?.parse().ok())
    }

    pub fn status(&self) -> Option<u16> {
        self.response.as_ref().map(|response| response.status)
    }

    /// What the server did, to complete a sentence that begins "the server".
    pub fn outcome(&self) -> String {
        let status = self.response.as_ref().filter(|response| !response.is_success());
        match (&self.reply, self.error()) {
            (_, Some(error)) => {
                let words =
                    error["message"].as_str().map(|message| format!(" {}", text::quote(message)));
                let status = status.map(|response| format!("HTTP {} and ", response.status));
                let code = text::show(&error["code"]);
                format!(
                    "answered with {}error {code}{}",
                    status.unwrap_or_default(),
                    words.unwrap_or_default()
                )
            }
            (Ok(_), None) => "answered with a result".to_owned(),
            (Err(failure), None) => match (failure, &self.response) {
                (Failure::NoReply(body), Some(response)) if body.is_none() || status.is_some() => {
                    format!("answered with HTTP {}", response.status_line())
                }
                _ => failure.to_string(),
            },
        }
    }

    /// The request and what came back, with the reply's value at `pointer` marked.
    pub fn evidence(&self, pointer: &str) -> Vec<Evidence> {
        let head =
            self.response.as_ref().filter(|response| !response.is_success() || self.reply.is_err());
        let mut evidence = vec![self.sent.evidence()];
        evidence.extend(head.map(|response| response.evidence(None)));
        evidence.extend(self.ending(pointer));
        evidence
    }

    /// The same with all HTTP headers, and this one marked wherever it appears.
    pub fn http_evidence(&self, header: Option<&str>) -> Vec<Evidence> {
        let mut evidence = vec![self.sent.full_evidence(header)];
        evidence.extend(self.response.as_ref().map(|response| response.evidence(header)));
        evidence.extend(self.ending(""));
        evidence
    }

    fn ending(&self, pointer: &str) -> Vec<Evidence> {
        let observed = |failure: &Failure| {
            Evidence::observed(format!("the server {failure}")).at(self.sent.at + self.elapsed)
        };
        match &self.reply {
            Ok(reply) => vec![reply.evidence(pointer)],
            Err(Failure::NoReply(body)) => {
                body.iter().map(|body| Evidence { mark: None, ..body.evidence() }).collect()
            }
            Err(Failure::OverLimit(exceeded)) => exceeded.evidence.clone(),
            Err(failure @ Failure::Exited(exit)) => {
                exit.stderr.iter().cloned().chain([observed(failure)]).collect()
            }
            // A handler that panics, as in rmcp, leaves its request unanswered.
            Err(failure) => self.stderr.evidence().into_iter().chain([observed(failure)]).collect(),
        }
    }
}
