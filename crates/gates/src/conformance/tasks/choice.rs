//! What the server offers by way of tasks, and which calls to try as tasks.

use std::collections::HashMap;
use std::sync::Arc;

use mcpassay_engine::fixtures::Role;
use mcpassay_engine::host::DefaultHost;
use mcpassay_engine::prelude::*;
use mcpassay_wire::{Client, List};

use super::{Prober, cancelling, methods, outcomes};

/// In the extension nothing tells which tools make tasks, so up to this many are tried.
const MAX_UNNAMED: usize = 24;

pub struct Candidate<'a> {
    pub tool: &'a str,
    pub arguments: Value,
    /// Whether the user named it as a fixture.
    pub is_named: bool,
    /// Whether its definition says that it runs only as a task.
    pub is_task_only: bool,
    is_read_only: bool,
}

impl Candidate<'_> {
    pub fn params(&self) -> Value {
        json!({"name": self.tool, "arguments": self.arguments})
    }

    pub fn subject(&self) -> String {
        mcpassay_engine::draft::named("tool", self.tool)
    }

    /// Gives the client the host that answers this tool's questions.
    pub fn host(&self, prober: &Prober, client: &Client) -> DefaultHost {
        let host = DefaultHost { accepts_forms: self.is_read_only, ..prober.run.host.clone() };
        client.set_host(Arc::new(host.clone()));
        host
    }
}

fn support(definition: &Value) -> Option<&str> {
    definition["execution"]["taskSupport"]
        .as_str()
        .filter(|word| matches!(*word, "optional" | "required"))
}

pub fn has_tasks(prober: &Prober) -> bool {
    let has_task_tool =
        || prober.listings.entries(List::Tools).iter().any(|tool| support(tool).is_some());
    prober.opening.runs_tasks()
        || prober.revision.has(revision::CORE_TASKS)
            && (prober.opening.declares("tasks") || has_task_tool())
}

/// Whether the server offers `tasks/list` or `tasks/cancel`. The extension always has the second.
pub fn offers(prober: &Prober, operation: &str) -> bool {
    match prober.revision.has(revision::CORE_TASKS) {
        true => prober.opening.capabilities["tasks"][operation].is_object(),
        false => operation == "cancel",
    }
}

/// What a server with tasks lacks, so that this rule cannot apply.
pub fn lacking(prober: &Prober, rule: &Rule) -> Option<&'static str> {
    let is_among = |rules: &[&Rule]| rules.iter().any(|each| each.id == rule.id);
    let has_task_only = || {
        prober.listings.entries(List::Tools).iter().any(|tool| support(tool) == Some("required"))
    };
    if is_among(&[&methods::LIST_CURSOR, &methods::LIST_COMPLETE]) && !offers(prober, "list") {
        Some("the server does not offer tasks/list")
    } else if is_among(&[&cancelling::TOO_LATE, &cancelling::STOPS_WORK])
        && !offers(prober, "cancel")
    {
        Some("the server does not offer tasks/cancel")
    } else if is_among(&[&outcomes::TASK_ONLY]) && !has_task_only() {
        Some("no tool runs only as a task")
    } else {
        None
    }
}

/// The fixtures, and after them the other tools that may be called.
pub fn candidates<'a>(prober: &'a Prober) -> Vec<Candidate<'a>> {
    let is_core = prober.revision.has(revision::CORE_TASKS);
    let mut tools = prober.tools();
    tools.retain(|tool| !is_core || support(tool.definition).is_some());
    let candidate = |tool: &mcpassay_engine::context::Tool<'a>, arguments, is_named| Candidate {
        tool: tool.name,
        arguments,
        is_named,
        is_task_only: is_core && support(tool.definition) == Some("required"),
        is_read_only: tool.is_read_only,
    };

    let mut candidates: Vec<Candidate> = Vec::new();
    for call in [Role::Task, Role::Slow, Role::Failing]
        .into_iter()
        .flat_map(|role| prober.fixtures(role, &[]))
    {
        if !candidates
            .iter()
            .any(|known| known.tool == call.tool && known.arguments == call.arguments)
        {
            let tool = tools.iter().find(|tool| tool.name == call.tool);
            candidates.extend(tool.map(|tool| candidate(tool, call.arguments.clone(), true)));
        }
    }

    let working = &prober.baseline.working_calls;
    let working: HashMap<_, _> =
        working.iter().map(|(name, arguments)| (name.as_str(), arguments)).collect();
    // A tool that changes things is not called on the mere chance of a task.
    tools.retain(|tool| {
        tool.skip_reason.is_none()
            && (tool.is_read_only || is_core && candidates.is_empty())
            && candidates.iter().all(|known| known.tool != tool.name)
    });
    // One that gave no plain result may run only as a task, or fail as one.
    tools.sort_by_key(|tool| (!tool.is_read_only, working.contains_key(tool.name)));
    for tool in tools.iter().take(MAX_UNNAMED) {
        let known = working.get(tool.name).copied().cloned();
        let generate = || Some(prober.arguments(tool.name, tool.definition).ok()?.into_first());
        candidates
            .extend(known.or_else(generate).map(|arguments| candidate(tool, arguments, false)));
    }
    candidates
}

/// A call that works, of a read-only tool that does not run as a task.
pub fn plain_call(prober: &Prober) -> Option<Value> {
    let tools = prober.tools();
    let plain = tools.iter().filter(|tool| tool.is_read_only && support(tool.definition).is_none());
    let plain: std::collections::HashSet<_> = plain.map(|tool| tool.name).collect();
    let working = &prober.baseline.working_calls;
    let (name, arguments) = working.iter().find(|(name, _)| plain.contains(name.as_str()))?;
    Some(json!({"name": name, "arguments": arguments}))
}
