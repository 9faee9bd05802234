//! What is sent to both servers, and what may not be.

use std::collections::{HashMap, HashSet};

use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::planner::{EXAMPLE_HELP, SkipReason};
use mcpassay_engine::prelude::*;
use mcpassay_model::GateId;
use mcpassay_scenario::Scenario;
use mcpassay_wire::List;

use crate::canary::CanaryGate;

/// A recording of a long day would otherwise be replayed for hours.
const MAX_INPUTS: usize = 500;

pub enum Script<'a> {
    Call(ChosenCall),
    Request(&'static str, Value),
    Scenario(&'a Scenario),
}

pub struct Input<'a> {
    pub name: String,
    pub script: Script<'a>,
    /// Whether it may change something, and so is sent once to each server.
    pub writes: bool,
}

struct Gathering<'v, 'a> {
    old: &'v GateContext<'v>,
    new: &'v GateContext<'a>,
    listed_by_old: HashSet<&'v str>,
    read_only: &'v HashSet<&'v str>,
    seen: HashSet<String>,
    counts: HashMap<String, usize>,
    inputs: Vec<Input<'a>>,
}

/// The tools of OLD that neither server says may write.
pub fn read_only_tools<'v>(old: &'v GateContext, new: &GateContext) -> HashSet<&'v str> {
    let new_tools = new.tools();
    let writers: HashSet<_> =
        new_tools.iter().filter(|it| !it.is_read_only).map(|it| it.name).collect();
    let tools = old.tools().into_iter().filter(|it| it.is_read_only && !writers.contains(it.name));
    tools.map(|it| it.name).collect()
}

/// Scenarios come last, since they need connections of their own.
pub fn gather<'a>(
    old: &GateContext,
    new: &GateContext<'a>,
    read_only: &HashSet<&str>,
) -> Vec<Input<'a>> {
    let (plan, settings) = (&new.run.plan, new.run.plan.gate::<CanaryGate>());
    let old_tools = old.tools();
    let mut all = Gathering {
        old,
        new,
        listed_by_old: old_tools.iter().map(|it| it.name).collect(),
        read_only,
        seen: HashSet::new(),
        counts: HashMap::new(),
        inputs: Vec::new(),
    };
    settings.calls.iter().for_each(|call| all.call(call.clone(), true));
    settings.recorded.iter().for_each(|(method, params)| all.request(method, params));
    if settings.is_automatic {
        old_tools.iter().for_each(|tool| all.tool(tool.name, tool.definition));
        for uri in &plan.examples.resources {
            all.request("resources/read", &json!({"uri": uri}));
        }
        for (name, examples) in &plan.examples.prompts {
            let params = |arguments| json!({"name": name, "arguments": arguments});
            examples.iter().for_each(|arguments| all.request("prompts/get", &params(arguments)));
        }
    }
    settings.scenarios.iter().for_each(|it| all.scenario(it, !settings.is_automatic));
    all.inputs
}

impl<'a> Gathering<'_, 'a> {
    fn leave(&self, subject: String, reason: &str, detail: Option<String>, help: &str) {
        self.new.run.store.untested(GateId::CANARY, subject, reason, detail, help);
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.read_only.contains(tool)
    }

    fn skip_reason(&self, tool: &str, is_asked_for: bool) -> Option<SkipReason> {
        let skip_reason = |side: &GateContext| match is_asked_for {
            true => side.run.plan.calls.skip_reason_if_named(tool),
            false => side.run.plan.calls.skip_reason(tool),
        };
        let lists_it =
            |side: &GateContext| side.listings.named(List::Tools).any(|(name, _)| name == tool);
        skip_reason(self.old).or_else(|| skip_reason(self.new).filter(|_| lists_it(self.new)))
    }

    fn add(&mut self, name: String, identity: &Value, script: Script<'a>, writes: bool) {
        let mut identity = identity.clone();
        identity.sort_all_objects();
        // A write that the user repeats is sent again, since what follows may rest on it.
        if !self.seen.insert(format!("{name} {identity}")) && !writes {
            return;
        }
        if self.inputs.len() >= MAX_INPUTS {
            let reason = format!("only the first {MAX_INPUTS} inputs are sent");
            return self.leave(
                "further inputs".to_owned(),
                &reason,
                None,
                "Split them between runs.",
            );
        }
        let count = self.counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        let name = if *count == 1 { name } else { format!("{name} ({count})") };
        self.inputs.push(Input { name, script, writes });
    }

    fn call(&mut self, call: ChosenCall, is_asked_for: bool) {
        let name = named("tool", &call.tool);
        let is_removed = self.listed_by_old.contains(call.tool.as_str())
            && self.new.listings.named(List::Tools).all(|(name, _)| name != call.tool);
        match self.skip_reason(&call.tool, is_asked_for) {
            Some(skip_reason) => self.leave(name, skip_reason.reason, None, skip_reason.help),
            None if is_removed => self.leave(name, "NEW does not list it", None, "List it again."),
            None => {
                let writes = !self.is_read_only(&call.tool);
                self.add(name, &call.value(), Script::Call(call), writes);
            }
        }
    }

    /// With its examples, or else with arguments made from OLD's schema.
    fn tool(&mut self, name: &str, definition: &Value) {
        if let Some(skip_reason) = self.skip_reason(name, false) {
            return self.leave(named("tool", name), skip_reason.reason, None, skip_reason.help);
        }
        match self.new.arguments(name, definition).map(|it| it.cases) {
            Ok(cases) => {
                cases.iter().for_each(|case| self.call(ChosenCall::new(name, case), false))
            }
            Err(why) => {
                let reason = "no arguments could be generated";
                self.leave(named("tool", name), reason, Some(why), EXAMPLE_HELP);
            }
        }
    }

    /// Only what says what is wanted is kept: the rest belongs to the revision and session that it was sent in.
    fn request(&mut self, method: &str, params: &Value) {
        let (method, list) = match method {
            "tools/call" => ("tools/call", List::Tools),
            "resources/read" => ("resources/read", List::Resources),
            "prompts/get" => ("prompts/get", List::Prompts),
            _ => return,
        };
        let Some(name) = params[list.key()].as_str() else { return };
        let arguments = params.get("arguments").filter(|it| it.is_object()).cloned();
        if list == List::Tools {
            return self.call(ChosenCall::new(name, &arguments.unwrap_or(json!({}))), false);
        }
        let mut plain = json!({list.key(): name});
        arguments.into_iter().for_each(|arguments| plain["arguments"] = arguments);
        self.add(named(list.noun(), name), &plain.clone(), Script::Request(method, plain), false);
    }

    fn scenario(&mut self, scenario: &'a Scenario, is_asked_for: bool) {
        let name = named("scenario", &scenario.name);
        let calls = || scenario.requests().filter(|request| request.method == "tools/call");
        let tools = || calls().map(|call| call.name_in(List::Tools).unwrap_or_default());
        // Nobody has said that the project's scenarios may write to OLD, which is often production.
        match tools().find(|tool| !is_asked_for && self.skip_reason(tool, false).is_some()) {
            Some(tool) => {
                let (reason, detail) =
                    ("calls a tool that may not be called", format!("tool {tool}"));
                self.leave(
                    name,
                    reason,
                    Some(detail),
                    "Name it with --scenario PATH, or pass --allow-tool.",
                );
            }
            None => {
                let writes = scenario.may_write(self.read_only);
                let identity = json!(self.inputs.len());
                self.add(name, &identity, Script::Scenario(scenario), writes);
            }
        }
    }
}
