//! Where a rule writes its verdict.

use std::sync::Arc;

use mcpassay_model::{CheckOutcome, Revision, Rule, Transport};

use crate::draft::FindingDraft;
use crate::store::FindingStore;

/// The finding store, as seen from one revision and transport. A verdict on a rule that does not apply
/// there, or that the user turned off, is dropped, so a rule need not ask first.
#[derive(Clone)]
pub struct CheckRecorder {
    pub store: Arc<FindingStore>,
    pub revision: Option<Revision>,
    pub transport: Option<Transport>,
}

impl CheckRecorder {
    /// Ask this before sending anything for a rule.
    pub fn wants(&self, rule: &Rule) -> bool {
        self.applies(rule) && self.store.wants(rule)
    }

    pub fn wants_any(&self, rules: &[&Rule]) -> bool {
        rules.iter().any(|rule| self.wants(rule))
    }

    /// Whether a failure matters: for the report, or, though the rule is turned off, for the score.
    pub fn counts(&self, rule: &Rule) -> bool {
        self.applies(rule) && self.store.counts(rule)
    }

    /// Whether a shared rule is checked for the security gate, to which any rejection is good enough.
    pub fn is_for_security(&self, rule: &Rule) -> bool {
        self.store.gate_of(rule) == mcpassay_model::GateId::SECURITY
    }

    fn applies(&self, rule: &Rule) -> bool {
        self.revision.is_none_or(|revision| revision.has(rule.revisions))
            && self.transport.is_none_or(|transport| rule.transports.contains(&transport))
            && !self.store.is_suspended(rule)
    }

    pub fn pass(&self, rule: &'static Rule) {
        self.mark(rule, CheckOutcome::Pass, None);
    }

    pub fn fail(&self, rule: &'static Rule, draft: FindingDraft) {
        if draft.was_not_sent {
            self.not_tested(rule, "the call that it needs was not permitted");
        } else if self.counts(rule) {
            self.store.fail(rule, self.revision, draft);
        }
    }

    /// Passes or fails the rule, and hands `holds` back.
    pub fn check<'a>(
        &self,
        rule: &'static Rule,
        holds: bool,
        draft: impl FnOnce() -> FindingDraft<'a>,
    ) -> bool {
        if holds {
            self.pass(rule);
        } else if self.counts(rule) {
            self.fail(rule, draft());
        }
        holds
    }

    /// Whether this rule is already broken here, so that another need not report the same cause.
    pub fn has_failed(&self, rule_id: &'static str) -> bool {
        let entries = self.store.entries();
        entries
            .checks
            .get(&(rule_id, self.revision))
            .is_some_and(|check| check.0 == CheckOutcome::Fail)
    }

    /// `reason` says why not, and how to have it tested. A pass or a failure elsewhere outweighs this.
    pub fn not_tested(&self, rule: &'static Rule, reason: &str) {
        self.mark(rule, CheckOutcome::NotTested, Some(reason));
    }

    /// The same, in place of a vaguer reason that was given earlier.
    pub fn not_tested_since(&self, rule: &'static Rule, reason: &str) {
        self.not_tested(rule, reason);
        let mut entries = self.store.entries();
        if let Some((CheckOutcome::NotTested, earlier)) =
            entries.checks.get_mut(&(rule.id, self.revision))
        {
            *earlier = Some(reason.to_owned());
        }
    }

    /// `reason` says what the server lacks.
    pub fn not_applicable(&self, rule: &'static Rule, reason: &str) {
        self.mark(rule, CheckOutcome::NotApplicable, Some(reason));
    }

    /// [`not_tested`](Self::not_tested), for each of them.
    pub fn not_tested_all(&self, rules: &[&'static Rule], reason: &str) {
        rules.iter().for_each(|rule| self.not_tested(rule, reason));
    }

    /// [`not_applicable`](Self::not_applicable), for each of them.
    pub fn not_applicable_all(&self, rules: &[&'static Rule], reason: &str) {
        rules.iter().for_each(|rule| self.not_applicable(rule, reason));
    }

    fn mark(&self, rule: &'static Rule, outcome: CheckOutcome, reason: Option<&str>) {
        if self.wants(rule) {
            self.store.mark(rule, self.revision, outcome, reason);
        }
    }
}
