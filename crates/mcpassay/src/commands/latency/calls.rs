//! `--call TOOL --args JSON`, any number of times.

use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_engine::{Plan, shell_word};
use mcpassay_model::{Redactor, text};
use mcpassay_scenario::recording::Masker;
use serde_json::{Map, Value, json};

use crate::cli::CommandError;

/// Each tool with its arguments, if they were given.
#[derive(Clone, Default)]
pub struct CallFlags(Vec<(String, Option<String>)>);

impl Args for CallFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str, value: &'static str, help: &'static str| {
            let flag = Arg::new(name).long(name).value_name(value).action(ArgAction::Append);
            flag.help(help).help_heading("Calls")
        };
        command
            .arg(flag("call", "TOOL", "Call this tool, even if it is not marked read-only; repeatable"))
            .arg(flag("args", "JSON", "The arguments of the --call before it, sent exactly as given [default: the tool's first example, or {}]").requires("call"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CallFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let placed = |id: &str| {
            let values = matches.get_many::<String>(id).into_iter().flatten().cloned();
            matches.indices_of(id).into_iter().flatten().zip(values).collect::<Vec<_>>()
        };
        let (tools, arguments) = (placed("call"), placed("args"));
        if tools.len() > 1 && arguments.first().is_some_and(|(at, _)| *at < tools[0].0) {
            let message = "with several calls, each --args goes after its --call\n";
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
        }
        let mut calls = Vec::new();
        for (index, (at, tool)) in tools.iter().enumerate() {
            let start = if index == 0 { 0 } else { *at };
            let own = start..tools.get(index + 1).map_or(usize::MAX, |(next, _)| *next);
            let own = arguments.iter().filter(|(at, _)| own.contains(at));
            let own: Vec<_> = own.map(|(_, json)| (tool.clone(), Some(json.clone()))).collect();
            calls.extend(if own.is_empty() { vec![(tool.clone(), None)] } else { own });
        }
        Ok(Self(calls))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl CallFlags {
    /// The calls, checked against the plan's policy. They join its `reproduce` commands.
    pub fn resolve(&self, plan: &mut Plan) -> Result<Vec<ChosenCall>, CommandError> {
        let mut calls = Vec::new();
        plan.calls.ignores_naming &= self.0.is_empty();
        for (tool, arguments) in &self.0 {
            if let Some(skip_reason) = plan.calls.denial(tool) {
                let (reason, help) = (skip_reason.reason, skip_reason.help);
                return Err(CommandError::usage(format!(
                    "tool {tool} was not called: {reason}. {help}"
                )));
            }
            let example = plan.calls.examples_of(tool).first();
            let call = match arguments {
                Some(json) => {
                    parse_arguments(tool, json)?;
                    let arguments = json.trim().replace(['\n', '\r'], " ");
                    ChosenCall { tool: tool.clone(), arguments }
                }
                None => ChosenCall::new(tool, example.unwrap_or(&json!({}))),
            };
            let arguments = shell_word(&text::printable_json(&call.arguments));
            let flags = format!("--call {} --args {arguments}", shell_word(tool));
            plan.invocation.gate_flags.push(flags);
            calls.push(call);
        }
        Ok(calls)
    }
}

/// The value of `--args`, for every command that has the flag.
pub fn parse_arguments(tool: &str, json: &str) -> Result<Map<String, Value>, CommandError> {
    let problem = match serde_json::from_str::<Value>(json) {
        Ok(Value::Object(arguments)) => return Ok(arguments),
        Ok(other) => {
            format!("must be a JSON object, such as '{{\"id\": 1}}', not {}", text::kind(&other))
        }
        Err(error) => format!("is not valid JSON: {error}"),
    };
    Err(CommandError::usage(format!("--args of {tool} {problem}")))
}

/// Learns the credentials in these JSON arguments, which are told as in a recording.
pub fn teach_secrets<'a>(
    redactor: &Arc<Redactor>,
    arguments: impl IntoIterator<Item = &'a String>,
) {
    let mut masker = Masker::new(redactor.clone());
    for json in arguments {
        masker.mask_message(&mut serde_json::from_str(json).unwrap_or_default());
    }
}
