//! What became of each listed tool, from every call of a run.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcpassay_model::{RunError, ToolOutcome, ToolRecord, text};
use mcpassay_wire::{Event, Exchange, Observer, Purpose, lock};

use super::{CallPlanner, NOT_READ_ONLY};
use crate::call_outcome::{CallOutcome, is_success, tool_outcome};
use crate::prelude::*;
use crate::shell_word;

rules! {
    gate: SMOKE;
    MIN_TOOLS: "smoke-min-tools", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#calling-tools",
        expects: "The share of tools that worked reaches the minimum set with `--min-tools`.",
        why: "A pass says little about the tools that never gave a result.",
        repair: "Fix the tools that failed. For the others, pass --allow-tool, give the server its keys, or put arguments that work under tools.examples.",
    }
}

/// The first word of a tool's name, if the tool probably only reads.
const READING_VERBS: [&str; 6] = ["get", "list", "search", "find", "read", "show"];

pub struct ToolOutcomes {
    policy: CallPlanner,
    /// In the order of the first listing.
    listed: Mutex<Vec<String>>,
    best: Mutex<HashMap<String, Option<CallOutcome>>>,
    /// While a gate sends invalid calls as ordinary ones, and adds its valid calls itself.
    is_paused: AtomicBool,
    /// The last call that did not work. Its traceback may reach stderr after its reply.
    unsettled: Mutex<Option<Exchange>>,
}

impl ToolOutcomes {
    pub fn new(policy: CallPlanner) -> Self {
        Self {
            policy,
            listed: Mutex::default(),
            best: Mutex::default(),
            is_paused: AtomicBool::default(),
            unsettled: Mutex::default(),
        }
    }

    pub fn add_listed<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let (mut listed, mut best) = (lock(&self.listed), lock(&self.best));
        for name in names {
            if !best.contains_key(name) {
                best.insert(name.to_owned(), None);
                listed.push(name.to_owned());
            }
        }
    }

    pub fn add_call(&self, exchange: &Exchange) {
        self.settle();
        match is_success(exchange) {
            true => self.count(exchange),
            false => *lock(&self.unsettled) = Some(exchange.clone()),
        }
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Ordering::Relaxed);
    }

    fn settle(&self) {
        let unsettled = lock(&self.unsettled).take();
        unsettled.iter().for_each(|exchange| self.count(exchange));
    }

    /// A success outweighs a failure, and a failure a rejection.
    fn count(&self, exchange: &Exchange) {
        let name = exchange.sent.params()["name"].as_str().unwrap_or_default();
        let mut best = lock(&self.best);
        let Some(known) = best.get_mut(name).filter(|it| !matches!(it, Some(CallOutcome::Worked)))
        else {
            return;
        };
        let outcome = tool_outcome(exchange, self.policy.is_read_only(name));
        let rank = |outcome: &CallOutcome| match outcome {
            CallOutcome::Rejected { .. } => 0,
            CallOutcome::Failed { .. } => 1,
            CallOutcome::Worked => 2,
        };
        if known.as_ref().is_none_or(|known| rank(&outcome) > rank(known)) {
            *known = Some(outcome);
        }
    }

    pub fn records(&self) -> Vec<ToolRecord> {
        self.settle();
        let best = lock(&self.best);
        let record = |name: &String| {
            let (outcome, reason) = match best.get(name).and_then(Option::as_ref) {
                Some(CallOutcome::Worked) => (ToolOutcome::Worked, None),
                Some(CallOutcome::Rejected { reason, .. }) => {
                    (ToolOutcome::Rejected, Some(reason.clone()))
                }
                Some(CallOutcome::Failed { reason }) => (ToolOutcome::Failed, Some(reason.clone())),
                None => (ToolOutcome::NotCalled, Some(self.why_not_called(name).to_owned())),
            };
            let name = text::shorten(name, 200).into_owned();
            ToolRecord { name, outcome, sandboxed: false, reason }
        };
        lock(&self.listed).iter().map(record).collect()
    }

    fn why_not_called(&self, name: &str) -> &'static str {
        let may_be_called = self.policy.is_read_only(name) || self.policy.allow.matches(name);
        let skip_reason = self.policy.denial(name).or((!may_be_called).then_some(NOT_READ_ONLY));
        skip_reason.map_or("no gate of this run called it with valid arguments", |skip_reason| {
            skip_reason.reason
        })
    }

    /// For a run in which no tool worked: the step that would help the most tools.
    pub fn none_worked(&self) -> RunError {
        let (listed, best) = (lock(&self.listed), lock(&self.best));
        let (mut unmarked, mut lacking, mut rejected, mut failed) =
            (vec![], vec![], vec![], vec![]);
        for name in listed.iter() {
            match best.get(name).and_then(Option::as_ref) {
                Some(CallOutcome::Rejected { reason, lacks_service: true }) => {
                    lacking.push((name, reason.as_str()))
                }
                Some(CallOutcome::Rejected { reason, .. }) => {
                    rejected.push((name, reason.as_str()))
                }
                Some(CallOutcome::Failed { reason }) => failed.push((name, reason.as_str())),
                None if self.why_not_called(name) == NOT_READ_ONLY.reason => {
                    unmarked.push((name, ""))
                }
                _ => {}
            }
        }
        let said =
            |(name, reason): &(&String, &str)| format!("{} said: {reason}", text::quote(name));
        let count = |tools: &[_]| text::count(tools.len(), "tool");
        // Allowing more tools is no use while those that were called cannot reach their service.
        let help = if lacking.len() > rejected.len().max(failed.len()) {
            format!(
                "Give the server the key or the service that it needs, with --env or --header, or stand in for its API with `mocks`. {}",
                said(&lacking[0])
            )
        } else if !failed.is_empty() && failed.len() >= rejected.len() {
            format!("Fix the {} that failed. {}", count(&failed), said(&failed[0]))
        } else if let Some(first) =
            rejected.first().or(lacking.first()).filter(|_| rejected.len() * 2 >= unmarked.len())
        {
            format!(
                "Put arguments that work under tools.examples in mcpassay.yaml. {}",
                said(first)
            )
        } else if !unmarked.is_empty() {
            let reads = |name: &&String| {
                let words = mcpassay_model::secrets::words(name);
                words.iter().take(2).any(|word| READING_VERBS.contains(&word.as_str()))
            };
            let example = unmarked.iter().map(|(name, _)| *name).find(reads);
            format!(
                "{} not marked read-only, so not called. Allow those that are safe to call, as in --allow-tool {}, or give those that change nothing the annotation readOnlyHint: true.",
                if unmarked.len() == 1 {
                    "1 tool is".to_owned()
                } else {
                    count(&unmarked) + " are"
                },
                example.map_or("NAME".to_owned(), |name| shell_word(&text::shorten(name, 80))),
            )
        } else {
            "Deny fewer tools, or pass --no-calls to check only the protocol.".to_owned()
        };
        RunError::new("no tool worked, so the run cannot say that the server does").help(help)
    }
}

impl Observer for ToolOutcomes {
    fn observe(&self, _connection: u32, _at: Duration, event: &Event) {
        if let Event::Finished(exchange) = event
            && exchange.sent.method() == "tools/call"
            // A call that is wrong on purpose says nothing about whether the tool works.
            && exchange.sent.purpose != Purpose::Probe
            && !self.is_paused.load(Ordering::Relaxed)
            // The outcome of a task comes later, from whoever awaits it.
            && !(exchange.sent.allows_task() && exchange.has_worked())
        {
            self.add_call(exchange);
        }
    }
}

pub fn check_minimum(recorder: &CheckRecorder, tools: &[ToolRecord], percent: Option<f64>) {
    let Some(percent) = percent else { return };
    if tools.is_empty() {
        return recorder.not_applicable(&MIN_TOOLS, "the server has no tools");
    }
    let missing: Vec<_> = tools.iter().filter(|tool| tool.outcome != ToolOutcome::Worked).collect();
    let worked = tools.len() - missing.len();
    recorder.check(&MIN_TOOLS, worked as f64 * 100.0 >= percent * tools.len() as f64, || {
        let (share, total) = (worked * 100 / tools.len(), text::count(tools.len(), "tool"));
        let line = |tool: &&ToolRecord| {
            let reason = tool.reason.as_deref().unwrap_or_default();
            Evidence::observed(format!("{}: {} ({reason})", tool.name, tool.outcome))
        };
        FindingDraft::server(format!(
            "{worked} of {total} worked ({share}%), and the minimum is {percent}%"
        ))
        .evidence(missing.iter().take(5).map(line).collect::<Vec<_>>())
    });
}
