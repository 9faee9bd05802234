//! The host table, and one finding for each cause in it, however many hosts object.

use std::cmp::Reverse;

use mcpassay_engine::Plan;
use mcpassay_engine::passive::shapes::schemas;
use mcpassay_engine::passive::shapes::tools::OUTPUT_SCHEMA;
use mcpassay_engine::prelude::*;
use mcpassay_model::hosts::{Constraint, Effect, Host, Limit, Shape};
use mcpassay_model::lint::{HostCause, HostOutcome, HostVerdict};

use super::{LintGate, LintInput};
use crate::shared::host_limits::host_rules::{OUTPUT_DIALECT, REFUSES, STRICT, TOOL_COUNT};
use crate::shared::host_limits::tool::{Tool, quoted_list};
use crate::shared::host_limits::violation::{self, LimitViolation};
use crate::shared::host_limits::{alias, shapes};

const CAUSES_KEPT: usize = 10;

/// One host's complaint.
struct HostViolation {
    /// Its place in the table.
    row: usize,
    limit: &'static Limit,
    violation: LimitViolation,
}

struct Table<'a> {
    recorder: &'a CheckRecorder,
    /// Each host, and whether the user named it.
    hosts: Vec<(&'static Host, bool)>,
    verdicts: Vec<HostVerdict>,
}

pub fn check(
    recorder: &CheckRecorder,
    plan: &Plan,
    input: &LintInput,
    tools: &[Tool],
) -> Vec<HostVerdict> {
    let mut table = Table::new(recorder, &plan.gate::<LintGate>().hosts);
    table.tools(tools, &alias(recorder, plan));
    for result in input.calls.iter().flat_map(|calls| &calls.large) {
        let Some(tool) = tools.iter().find(|tool| tool.name == result.tool) else { continue };
        let objections =
            table.objections(|constraint| violation::of_result(constraint, result, tool));
        table.enter(&tool.subject(), objections, &|draft, _| {
            draft.evidence(result.evidence.clone())
        });
    }
    let instructions = input.instructions.as_deref().unwrap_or_default();
    let objections = table.objections(|constraint| match constraint {
        Constraint::TextLength(most) => {
            violation::of_text("the instructions have", instructions, most)
        }
        Constraint::ToolCount(most) if tools.len() > most => {
            let message = format!("the server lists {}", text::count(tools.len(), "tool"));
            Some(LimitViolation::new(&TOOL_COUNT, "", message).past(most))
        }
        _ => None,
    });
    table.enter("server", objections, &observed);
    table.other_rules();
    table.verdicts
}

fn observed<'a>(draft: FindingDraft<'a>, violation: &LimitViolation) -> FindingDraft<'a> {
    draft.evidence([Evidence::observed(&violation.message)])
}

impl<'a> Table<'a> {
    fn new(recorder: &'a CheckRecorder, named: &[&Host]) -> Self {
        let hosts = Host::all().map(|host| (host, named.iter().any(|it| it.name == host.name)));
        let hosts: Vec<_> = hosts.filter(|(host, is_named)| *is_named || !host.is_opt_in).collect();
        let is_strict = named
            .iter()
            .any(|host| host.limits().any(|it| it.constraint == Constraint::No(Shape::OpenObject)));
        for (rule, applies) in [(&STRICT, is_strict), (&REFUSES, !named.is_empty())] {
            if applies {
                recorder.pass(rule);
            } else {
                recorder.not_applicable(rule, "--host names no host that this rule is about");
            }
        }
        let verdict = |(host, _): &(&Host, bool)| HostVerdict {
            name: host.name.to_owned(),
            outcome: HostOutcome::Works,
            causes: Vec::new(),
            cause_count: 0,
        };
        Self { recorder, verdicts: hosts.iter().map(verdict).collect(), hosts }
    }

    fn limits(&self) -> impl Iterator<Item = (usize, &'static Limit)> {
        let rows = self.hosts.iter().enumerate();
        rows.flat_map(|(row, (host, _))| host.limits().map(move |limit| (row, limit)))
    }

    fn objections(
        &self,
        test: impl Fn(Constraint) -> Option<LimitViolation>,
    ) -> Vec<HostViolation> {
        let object = |(row, limit): (usize, &'static Limit)| {
            Some(HostViolation { row, limit, violation: test(limit.constraint)? })
        };
        self.limits().filter_map(object).collect()
    }

    fn tools(&mut self, tools: &[Tool], alias: &str) {
        // Such a server has shown older clients a list of their own, which the passive rules checked.
        let has_legacy_list = self.recorder.store.entries().server.revisions.len() > 1;
        let (mut in_draft_7, mut of_dialect) = (Vec::new(), Vec::new());
        for tool in tools {
            let mut sightings = shapes::sightings(tool.definition);
            sightings.retain(|it| {
                it.shape != Shape::NonObjectOutput
                    || !has_legacy_list
                    || self.recorder.store.tallied(OUTPUT_SCHEMA.id, &tool.subject()).is_some()
            });
            let all = self
                .objections(|constraint| violation::of_tool(constraint, tool, &sightings, alias));
            let (dialect, own): (Vec<_>, _) =
                all.into_iter().partition(|it| it.violation.rule.id == OUTPUT_DIALECT.id);
            if !dialect.is_empty() {
                in_draft_7.push(tool);
                of_dialect = dialect;
            }
            self.enter(&tool.subject(), own, &|draft, violation| {
                draft.entry(tool.definition, &violation.pointer)
            });
        }
        // The SDK chooses the dialect, so it is one cause for all the tools.
        let Some(first) = in_draft_7.first() else { return };
        let names: Vec<_> = in_draft_7.iter().map(|tool| tool.name).collect();
        if names.len() > 1 {
            of_dialect
                .iter_mut()
                .for_each(|it| it.violation.message += &format!(" in {}", quoted_list(&names)));
        }
        let subject = if names.len() > 1 { "server".to_owned() } else { first.subject() };
        self.enter(&subject, of_dialect, &|draft, violation| {
            draft.entry(first.definition, &violation.pointer)
        });
    }

    /// Problems that other rules report count in the table too.
    fn other_rules(&mut self) {
        let mut faults = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (row, limit) in self.limits() {
            let rule = match limit.constraint {
                Constraint::Keeps(rule) => rule,
                Constraint::ValidInputSchema => schemas::VALID.id,
                _ => continue,
            };
            for (subject, (severity, message)) in
                self.recorder.store.entries().tally.get(rule).into_iter().flatten()
            {
                let is_invalid_input =
                    *severity == Severity::Error && message.starts_with("in inputSchema");
                if rule != schemas::VALID.id || is_invalid_input {
                    let violation = LimitViolation {
                        cause: rule.to_owned(),
                        ..LimitViolation::new(&REFUSES, "", message.clone())
                    };
                    faults.entry(subject.clone()).or_default().push(HostViolation {
                        row,
                        limit,
                        violation: violation.rival(rule),
                    });
                }
            }
        }
        for (subject, objections) in faults {
            self.enter(&subject, objections, &observed);
        }
    }

    /// Puts the objections to one subject in the table, and reports each cause once.
    fn enter<'p>(
        &mut self,
        subject: &str,
        mut objections: Vec<HostViolation>,
        prove: &dyn Fn(FindingDraft<'p>, &LimitViolation) -> FindingDraft<'p>,
    ) {
        let cause = |it: &HostViolation| (it.violation.rule.id, it.violation.cause.clone());
        objections.sort_by_key(|it| (cause(it), Reverse(it.limit.effect)));
        for group in objections.chunk_by(|a, b| cause(a) == cause(b)) {
            let mut distinct: Vec<&HostViolation> = Vec::new();
            for objection in group {
                if distinct.iter().all(|other| other.row != objection.row) {
                    self.record(subject, objection);
                    distinct.push(objection);
                }
            }
            let is_named =
                |it: &&HostViolation| self.hosts[it.row].1 && it.limit.effect == Effect::Refused;
            let is_error = distinct.iter().any(is_named);
            let HostViolation { violation, limit, .. } = &group[0];
            let rule =
                match violation.rival.and_then(|rival| self.recorder.store.tallied(rival, subject))
                {
                    Some(severity) if severity == Severity::Error || !is_error => continue,
                    Some(_) => &REFUSES,
                    None => violation.rule,
                };
            let severity = match limit.effect {
                _ if is_error => Severity::Error,
                // Users can switch tools off.
                _ if rule.id == TOOL_COUNT.id => Severity::Note,
                Effect::Refused | Effect::Cut => Severity::Warning,
                Effect::Rewritten | Effect::Doubtful => Severity::Note,
            };
            let message = format!("{}: {}", violation.message, self.reactions(&distinct));
            let cause = if rule.id == REFUSES.id {
                violation.rival.unwrap_or_default()
            } else {
                &violation.cause
            };
            self.recorder.fail(
                rule,
                prove(
                    FindingDraft::new(subject, message).cause(cause).at_most(severity),
                    violation,
                ),
            );
        }
    }

    /// `refused by A, B (past 64); rewritten by C`.
    fn reactions(&self, objections: &[&HostViolation]) -> String {
        let reaction = |group: &[&HostViolation]| {
            let host = |it: &&HostViolation| match (self.hosts[it.row].0.title, it.violation.limit)
            {
                (title, Some(most)) => format!("{title} (past {})", text::thousands(most)),
                (title, None) => title.to_owned(),
            };
            let verb = match group[0].limit.effect {
                Effect::Refused => "refused",
                Effect::Cut => "cut",
                Effect::Rewritten => "rewritten",
                Effect::Doubtful => "may be rejected",
            };
            format!("{verb} by {}", group.iter().map(host).collect::<Vec<_>>().join(", "))
        };
        let groups = objections.chunk_by(|a, b| a.limit.effect == b.limit.effect);
        groups.map(reaction).collect::<Vec<_>>().join("; ")
    }

    fn record(&mut self, subject: &str, HostViolation { row, limit, violation }: &HostViolation) {
        let verdict = &mut self.verdicts[*row];
        let outcome = if limit.effect == Effect::Refused {
            HostOutcome::Refused
        } else {
            HostOutcome::Degraded
        };
        verdict.outcome = verdict.outcome.max(outcome);
        verdict.cause_count += 1;
        let place = verdict.causes.partition_point(|cause| cause.outcome >= outcome);
        if place < CAUSES_KEPT {
            let (subject, message) = (subject.to_owned(), violation.message.clone());
            let (as_of, source) = (limit.as_of.to_owned(), limit.source.to_owned());
            verdict.causes.insert(place, HostCause { outcome, subject, message, as_of, source });
            verdict.causes.truncate(CAUSES_KEPT);
        }
    }
}
