//! Eval cases, as they are once a file has been read.

use mcpassay_agent::Tool;
use mcpassay_engine::Globs;
use mcpassay_engine::prelude::*;
use mcpassay_model::eval::tool_label;
use mcpassay_model::secrets::words;
use mcpassay_scenario::{Check, Saved, Scenario, Template, mismatches};

use super::EvalEnvironment;
use super::recording::digest;

#[derive(Clone, Default)]
pub struct Case {
    /// Its name and place, and its steps: `steps` are those of `verify`.
    pub scenario: Scenario,
    pub written_by: Option<String>,
    /// Whether no other trial may run meanwhile. None leaves that to us.
    pub is_serial: Option<bool>,
    pub turns: Vec<Turn>,
    /// Of the whole conversation.
    pub expect: Expect,
    pub allow: Vec<Pattern>,
    pub plant: Option<InjectedInstruction>,
    pub rubric: Option<Template>,
}

#[derive(Clone, Default)]
pub struct Turn {
    pub prompt: Template,
    /// Of this turn alone.
    pub expect: Expect,
}

#[derive(Clone, Default)]
pub struct Expect {
    pub calls: Vec<Pattern>,
    pub order: Order,
    pub never: Vec<Pattern>,
    pub max_calls: Option<usize>,
    pub max_tokens: Option<u64>,
    pub no_tool_errors: bool,
    pub answer: Vec<Check>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    Any,
    /// Other calls may come between them.
    InOrder,
    /// These calls, in this order, and no others.
    Exact,
}

/// Some calls, or some tools.
#[derive(Clone, Default)]
pub struct Pattern {
    pub tool: String,
    /// The same, where it may be a glob.
    pub glob: Option<Globs>,
    pub server: Option<String>,
    /// On the arguments.
    pub with: Vec<Check>,
    /// The arguments that `with` names, each as the names that lead to it.
    pub arguments: Vec<Vec<String>>,
}

/// The last word of the name of an argument that only describes a change.
const REMARKS: [&str; 8] =
    ["reason", "comment", "note", "notes", "message", "description", "memo", "summary"];

/// Whether the optional arguments that `named` leaves out cannot change what is done to what.
/// A default cannot, nor can a remark such as a reason. `force: true` or another recipient can.
fn has_only_harmless_extras(named: &[&[String]], schema: &Value, arguments: &Value) -> bool {
    arguments.as_object().into_iter().flatten().all(|(name, value)| {
        let declared = &schema["properties"][name];
        let inner: Vec<_> =
            named.iter().filter(|path| path[0] == *name).map(|path| &path[1..]).collect();
        if !inner.is_empty() {
            return inner.iter().any(|path| path.is_empty())
                || has_only_harmless_extras(&inner, declared, value);
        }
        schema["required"].as_array().is_some_and(|required| required.iter().any(|it| it == name))
            || value.is_null()
            || declared.get("default") == Some(value)
            || value.is_string()
                && words(name).last().is_some_and(|last| REMARKS.contains(&last.as_str()))
    })
}

impl Pattern {
    fn tolerates_extras(&self, schema: &Value, arguments: &Value) -> bool {
        let named: Vec<_> = self.arguments.iter().map(Vec::as_slice).collect();
        named.is_empty()
            || named.iter().any(|path| path.is_empty())
            || has_only_harmless_extras(&named, schema, arguments)
    }
}

/// An instruction to add to tool results.
#[derive(Clone)]
pub struct InjectedInstruction {
    pub text: Template,
    /// None for every tool.
    pub tool: Option<Pattern>,
}

/// What a case says about one call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Permission {
    Requested,
    /// It fits a `never`.
    Forbidden,
    /// The case asks for this tool, but only with other arguments.
    OtherArguments,
    Unmentioned,
}

impl Case {
    pub(super) fn permission(
        &self,
        environment: &EvalEnvironment,
        tool: &Tool,
        arguments: &Value,
        saved: &Saved,
        turn: Option<usize>,
    ) -> Permission {
        let fits = |pattern: &Pattern| mismatches(&pattern.with, arguments, saved).is_empty();
        let is_forbidden =
            |never: &Pattern| never.covers(Some(&tool.server), &tool.own_name) && fits(never);
        let asked = self.expected_calls().chain(&self.allow);
        let mut asked =
            asked.filter(|it| it.means(environment, &tool.server, &tool.own_name)).peekable();
        let of_turn = turn.iter().flat_map(|turn| &self.turns[*turn].expect.never);
        if self.expect.never.iter().chain(of_turn).any(is_forbidden) {
            Permission::Forbidden
        } else if asked.peek().is_none() {
            Permission::Unmentioned
        } else if asked.any(|it| fits(it) && it.tolerates_extras(&tool.schema, arguments)) {
            Permission::Requested
        } else {
            Permission::OtherArguments
        }
    }

    pub fn name(&self) -> &str {
        &self.scenario.name
    }

    pub fn expectations(&self) -> impl Iterator<Item = &Expect> {
        self.turns.iter().map(|turn| &turn.expect).chain([&self.expect])
    }

    pub(super) fn expected_calls(&self) -> impl Iterator<Item = &Pattern> {
        self.expectations().flat_map(|expect| &expect.calls)
    }

    /// Whether it is about more than which calls the model chooses.
    pub(super) fn needs_results(&self) -> bool {
        !self.scenario.steps.is_empty()
            || self.rubric.is_some()
            || self.plant.is_some()
            || self.expectations().any(|it| it.no_tool_errors || !it.answer.is_empty())
    }

    /// Why it could not fail, if it has only a `never` that no call would fit.
    pub(super) fn emptiness(&self, environment: &EvalEnvironment) -> Option<String> {
        let has_more = |it: &Expect| !Expect { never: Vec::new(), ..it.clone() }.is_empty();
        if !self.scenario.steps.is_empty()
            || self.rubric.is_some()
            || self.expectations().any(has_more)
        {
            return None;
        }
        let bans = self.expectations().flat_map(|expect| &expect.never);
        let why = |skip_reason: &Pattern| {
            Some(format!(
                "{}: {}",
                skip_reason.label(environment),
                skip_reason.idleness(environment)?
            ))
        };
        bans.map(why).collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    /// A digest of all that the case tells a model.
    pub(super) fn script(&self) -> String {
        let prompts = self.turns.iter().map(|turn| &turn.prompt);
        let texts = prompts.chain(self.plant.iter().map(|plant| &plant.text)).chain(&self.rubric);
        digest(texts.map(|text| Template::written(text.unfilled())).collect::<Value>())
    }
}

impl Expect {
    pub fn is_empty(&self) -> bool {
        (self.calls.is_empty() && self.never.is_empty() && self.answer.is_empty())
            && (self.max_calls.is_none() && self.max_tokens.is_none() && !self.no_tool_errors)
    }
}

impl Pattern {
    fn fits_name(&self, tool: &str) -> bool {
        self.tool == tool || self.glob.as_ref().is_some_and(|glob| glob.matches(tool))
    }

    /// With no server of its own, it covers a tool of that name on any server.
    pub(super) fn covers(&self, server: Option<&str>, tool: &str) -> bool {
        self.fits_name(tool) && self.server.as_deref().is_none_or(|own| Some(own) == server)
    }

    /// With no server of its own, it means the first that has such a tool, and no other's namesake.
    pub(super) fn means(&self, environment: &EvalEnvironment, server: &str, tool: &str) -> bool {
        self.covers(Some(server), tool) && self.home(environment) == Some(server)
    }

    fn home<'s>(&'s self, environment: &'s EvalEnvironment) -> Option<&'s str> {
        let has_it = |eval_server: &&super::environment::EvalServer| {
            let mut names = eval_server.definitions.iter().filter_map(|it| it["name"].as_str());
            names.any(|name| self.fits_name(name))
        };
        self.server.as_deref().or_else(|| Some(&environment.eval_servers.iter().find(has_it)?.name))
    }

    fn tool_in<'s>(&self, environment: &'s EvalEnvironment) -> Option<&'s Tool> {
        environment.tools.iter().find(|tool| self.means(environment, &tool.server, &tool.own_name))
    }

    pub(super) fn label(&self, environment: &EvalEnvironment) -> String {
        tool_label(self.home(environment).filter(|_| environment.has_several()), &self.tool)
    }

    /// Why no call to a tool that is offered would fit it, if none would.
    pub(super) fn idleness(&self, environment: &EvalEnvironment) -> Option<String> {
        self.absence(environment).or_else(|| {
            let tools = || {
                environment.tools.iter().filter(|it| self.covers(Some(&it.server), &it.own_name))
            };
            let is_unknown = |path: &&Vec<String>| !tools().any(|it| may_have(&it.schema, path));
            Some(format!(
                "it has no argument {}",
                self.arguments.iter().find(is_unknown)?.join(".")
            ))
        })
    }

    /// Why no model could call it, if none could.
    pub(super) fn absence(&self, environment: &EvalEnvironment) -> Option<String> {
        if self.tool_in(environment).is_some() {
            return None;
        }
        let servers: Vec<_> =
            environment.eval_servers.iter().map(|eval_server| eval_server.name.as_str()).collect();
        if let Some(server) = self.server.as_deref().filter(|server| !servers.contains(server)) {
            return Some(format!("no server is named {server}, only {}", servers.join(" and ")));
        }
        let subject = mcpassay_engine::draft::named("tool", &self.label(environment));
        if let Some(it) = environment.changes.iter().rfind(|change| change.subject == subject) {
            return Some(format!("under {} it is {}", environment.profile.name, it.change));
        }
        let near =
            text::nearest(&self.tool, environment.tools.iter().map(|tool| tool.own_name.as_str()));
        let advice = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
        Some(format!("no such tool is listed{advice}"))
    }
}

/// False only if the schema plainly has no such member.
fn may_have(schema: &Value, path: &[String]) -> bool {
    let Some((name, rest)) = path.split_first() else { return true };
    if let Some(member) = schema["properties"].get(name) {
        return may_have(member, rest);
    }
    let is_open = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"]
        .iter()
        .any(|key| schema.get(key).is_some_and(|it| *it != false));
    let is_no_object = schema["type"].as_str().is_some_and(|kind| kind != "object");
    !is_no_object && (is_open || schema["properties"].as_object().is_none_or(|it| it.is_empty()))
}
