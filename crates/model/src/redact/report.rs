//! Masking what people read and nothing compares or sends, where a doubtful value can go too.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::{MASK, Redactor, masked, merged};
use crate::secrets::find_credentials;
use crate::{Evidence, Finding, Origin, RunError, RunRecord};

impl Redactor {
    /// Also masks credentials that nobody told us of, by where they stand.
    pub fn mask_log<'t>(&self, text: &'t str) -> Cow<'t, str> {
        masked(text, &self.find_for_log(text))
    }

    /// Where [`mask_log`](Self::mask_log) masks.
    pub fn find_for_log(&self, text: &str) -> Vec<Range<usize>> {
        merged([self.find_for_report(text), find_credentials(text)].concat())
    }

    pub(super) fn find_for_report(&self, text: &str) -> Vec<Range<usize>> {
        let suspected = self.suspected.iter().flat_map(|it| it.places(text, false));
        merged(self.places(text, false).into_iter().chain(suspected).collect())
    }

    pub fn mask_evidence(&self, evidence: &mut Evidence) {
        // What we sent may be a probe under a credential's name, and is then the proof.
        let secrets = match evidence.origin {
            Origin::Sent => self.find_for_report(&evidence.text),
            _ => self.find_for_log(&evidence.text),
        };
        if secrets.is_empty() {
            return;
        }
        // A mark that starts or ends inside a secret grows to cover its mask.
        let moved = |at: usize, is_end: bool| {
            let before = secrets
                .iter()
                .filter(|secret| if is_end { secret.start < at } else { secret.end <= at });
            let inside = secrets.iter().find(|secret| secret.start < at && at < secret.end);
            let at = inside.map_or(at, |secret| if is_end { secret.end } else { secret.start });
            before.fold(at, |at, secret| at + MASK.len() - secret.len())
        };
        evidence.mark = evidence.mark.map(|[start, end]| [moved(start, false), moved(end, true)]);
        evidence.text = masked(&evidence.text, &secrets).into_owned();
    }

    pub fn mask_run_error(&self, run_error: &mut RunError) {
        self.mask_quoting(&mut run_error.message);
        run_error.help.iter_mut().for_each(|help| self.mask_quoting(help));
        run_error.evidence.iter_mut().for_each(|evidence| self.mask_evidence(evidence));
    }

    /// Masks every field that can hold a server's or a user's words.
    pub fn mask_record(&self, record: &mut RunRecord) {
        let server = &mut record.server;
        let mut texts = vec![&mut server.target];
        texts.extend(
            [&mut server.name, &mut server.version, &mut server.file].into_iter().flatten(),
        );
        for gate in &mut record.gates {
            gate.details.values_mut().for_each(|detail| self.mask_detail(detail));
            texts.push(&mut gate.summary);
            texts.extend(&mut gate.reason);
        }
        texts.extend(record.checks.iter_mut().filter_map(|check| check.reason.as_mut()));
        for tool in &mut record.tools {
            texts.push(&mut tool.name);
            tool.reason.iter_mut().for_each(|reason| self.mask_quoting(reason));
        }
        for finding in &mut record.findings {
            finding.evidence.iter_mut().for_each(|evidence| self.mask_evidence(evidence));
            self.mask_reproduce(finding);
            texts.extend(finding.location.as_mut().map(|location| &mut location.file));
            self.mask_quoting(&mut finding.message);
            texts.extend([&mut finding.subject, &mut finding.help]);
        }
        for untested in &mut record.not_tested {
            texts.extend([&mut untested.subject, &mut untested.reason, &mut untested.help]);
            untested.detail.iter_mut().for_each(|detail| self.mask_quoting(detail));
        }
        if let Some(accepted) = &mut record.accepted {
            for entry in
                accepted.matched.iter_mut().chain(&mut accepted.expired).chain(&mut accepted.stale)
            {
                texts.push(&mut entry.subject);
                texts.extend(&mut entry.reason);
            }
        }
        texts.into_iter().for_each(|text| self.mask_message(text));
        record.error.iter_mut().for_each(|run_error| self.mask_run_error(run_error));
    }

    fn mask_detail(&self, detail: &mut Value) {
        self.mask_json(detail);
        let mut pending = vec![detail];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) if text.contains(' ') => self.mask_quoting(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values_mut()),
                _ => {}
            }
        }
    }

    /// For a text that may quote the server, and so a credential that nobody told us of.
    fn mask_quoting(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask_log(text) {
            *text = masked;
        }
    }

    fn mask_message(&self, text: &mut String) {
        if let Cow::Owned(masked) = masked(text, &self.find_for_report(text)) {
            *text = masked;
        }
    }

    /// The help names the variables that the reader must set.
    fn mask_reproduce(&self, finding: &mut Finding) {
        finding.reproduce = self.mask_command(&finding.reproduce);
        let note = match &self.unset_variables(&finding.reproduce)[..] {
            [] => return,
            [name] => format!("To reproduce it, first set {name} to the value that you gave."),
            names => format!(
                "To reproduce it, first set {} to the values that you gave.",
                names.join(", ")
            ),
        };
        if !finding.help.ends_with(&note) {
            finding.help = format!("{} {note}", finding.help);
        }
    }
}
