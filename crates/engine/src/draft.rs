//! What a rule says when it is broken.

use mcpassay_model::{Evidence, Location, Origin, Severity, text};
use mcpassay_wire::{Exchange, Failure, Received, Sent, json};
use serde_json::Value;

use crate::reproduce::Call;

/// The makings of a finding. Its evidence is cut only if the finding turns out to be new.
pub struct FindingDraft<'a> {
    pub subject: String,
    pub message: String,
    pub cause: String,
    pub severity: Option<Severity>,
    pub help: Option<String>,
    pub call: Option<Call>,
    pub location: Option<Location>,
    pub command: Option<String>,
    /// It is about a call that the planner held back, so the server is not to blame.
    pub was_not_sent: bool,
    pub proofs: Vec<Box<dyn FnOnce() -> Vec<Evidence> + 'a>>,
}

impl<'a> FindingDraft<'a> {
    /// Problems of one rule with the same subject and [`cause`](Self::cause) are one finding.
    pub fn new(subject: impl Into<String>, message: impl Into<String>) -> Self {
        let (subject, message) = (subject.into(), message.into());
        Self {
            subject,
            message,
            cause: String::new(),
            severity: None,
            help: None,
            call: None,
            location: None,
            command: None,
            was_not_sent: false,
            proofs: Vec::new(),
        }
    }

    /// A problem of the server as a whole.
    pub fn server(message: impl Into<String>) -> Self {
        Self::new("server", message)
    }

    /// Tells this apart from other problems of the same rule and subject. It must not vary between runs.
    pub fn cause(mut self, cause: impl Into<String>) -> Self {
        self.cause = cause.into();
        self
    }

    /// Reports it below the rule's own severity, where the case is less clear.
    pub fn at_most(mut self, severity: Severity) -> Self {
        self.severity = Some(severity);
        self
    }

    pub fn at_most_if(self, is_milder: bool, severity: Severity) -> Self {
        if is_milder { self.at_most(severity) } else { self }
    }

    /// Advice for this case, in place of the rule's own.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// The place in the user's files, for SARIF and annotations.
    pub fn located(mut self, location: Location) -> Self {
        self.location = Some(location);
        self
    }

    /// What follows `mcpassay` in the command that shows it again, quoted for a shell. The user's
    /// flags and target are added.
    pub fn shown_by(mut self, command: impl Into<String>) -> Self {
        self.command = Some(command.into());
        self
    }

    /// Shows a message of the server's, after the request that it answers, with `pointer` marked.
    pub fn at(self, message: &'a Received, pointer: impl Into<String>) -> Self {
        let (pointer, request) = (pointer.into(), message.request());
        let proof = move || {
            request
                .map(|sent| sent.evidence())
                .into_iter()
                .chain([message.evidence(&pointer)])
                .collect()
        };
        self.caused_by(request.map(AsRef::as_ref)).proof(proof)
    }

    /// Shows a request and whatever came of it, with the reply's `pointer` marked.
    pub fn exchange(mut self, exchange: &'a Exchange, pointer: impl Into<String>) -> Self {
        self.was_not_sent |= matches!(exchange.failure(), Some(Failure::NotPermitted(_)));
        let pointer = pointer.into();
        self.caused_by(Some(&exchange.sent)).proof(move || exchange.evidence(&pointer))
    }

    /// Shows one entry of a list, with `pointer` into it marked.
    pub fn entry(self, entry: &'a Value, pointer: impl Into<String>) -> Self {
        let pointer = pointer.into();
        self.proof(move || {
            let bytes = entry.to_string().into_bytes();
            vec![Evidence::excerpt(
                Origin::Received,
                &bytes,
                json::locate(&bytes, &pointer).filter(|_| !pointer.is_empty()),
            )]
        })
    }

    pub fn evidence(self, evidence: impl IntoIterator<Item = Evidence> + 'a) -> Self {
        self.proof(|| evidence.into_iter().collect())
    }

    pub fn proof(mut self, proof: impl FnOnce() -> Vec<Evidence> + 'a) -> Self {
        self.proofs.push(Box::new(proof));
        self
    }

    pub fn severity_under(&self, rule: &mcpassay_model::Rule) -> Severity {
        self.severity.map_or(rule.severity, |at_most| at_most.min(rule.severity))
    }

    fn caused_by(mut self, request: Option<&Sent>) -> Self {
        self.call = self.call.or_else(|| Call::of(request?));
        self
    }
}

/// `tool get_order`, `resource file:///a`.
pub fn named(noun: &str, name: &str) -> String {
    format!("{noun} {}", text::shorten(name, 160))
}

/// What a request is about: its tool, resource or prompt, or else its method.
pub fn subject_of(request: &Sent) -> String {
    let (noun, key) = match request.method() {
        "tools/call" => ("tool", "name"),
        "prompts/get" => ("prompt", "name"),
        "resources/read" => ("resource", "uri"),
        "" => return "server".to_owned(),
        method => return method.to_owned(),
    };
    request.params()[key]
        .as_str()
        .map_or_else(|| request.method().to_owned(), |name| named(noun, name))
}
