//! `canary`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Subcommand};
use mcpassay_config::FileError;
use mcpassay_engine::shell_word;
use mcpassay_engine::timing::samples::in_ms;
use mcpassay_gates::canary::section::CanarySection;
use mcpassay_gates::canary::{CanaryGate, Old};
use mcpassay_model::GateId;
use mcpassay_wire::Observer;
use serde_json::Value;

use super::latency::calls::{CallFlags, teach_secrets};
use super::{authoring, gates, scenarios};
use crate::cli::args::{GateArgs, TargetArgs};
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};
use crate::cli::trace::Tracer;
use crate::cli::{CommandError, ExitResult, credentials, values};
use crate::project::Project;

#[derive(Subcommand)]
pub enum Command {
    /// Send the same inputs to two servers, and compare what they do
    #[command(
        after_help = "Examples:\n  mcpassay canary production staging\n  mcpassay canary https://example.com/mcp http://127.0.0.1:3000/mcp --call list_orders\n  mcpassay canary production --recording day.jsonl -- node server.js"
    )]
    Canary(Box<CanaryArgs>),
}

#[derive(Args)]
#[command(
    next_help_heading = "Canary",
    mut_arg("url", |url| url.index(2).value_name("NEW").help("The server that is to replace it: a URL or a name, or else a command after --")),
    mut_arg("command", |command| command.index(3))
)]
pub struct CanaryArgs {
    /// The server that is known to be good: a URL, or a name in the project file or in --from
    #[arg(index = 1, help_heading = "Target")]
    old: String,

    /// Run the scenarios of this file or folder on both; repeatable
    #[arg(long, value_name = "PATH")]
    scenario: Vec<PathBuf>,

    /// Send both the calls, reads and prompts in this file of `mcpassay record`; repeatable
    #[arg(long, value_name = "FILE")]
    recording: Vec<PathBuf>,

    /// The share of JSON leaves, or of words, that must agree [default: 0.85]
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    min_similarity: Option<f64>,

    /// How much later than OLD NEW may answer [default: 500ms]
    #[arg(long, value_name = "DURATION", value_parser = values::span)]
    max_slowdown: Option<Duration>,

    #[command(flatten)]
    calls: CallFlags,

    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(Command::Canary(args): Command, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let has_names = project.is_some() || target.from.is_some();
    let flags = TargetArgs { url: None, server: None, command: Vec::new(), ..target.clone() };
    let new = match &target.url {
        Some(_) if target.server.is_some() => {
            return Err(CommandError::usage("give NEW or --server, but not both"));
        }
        Some(word) => side(word, has_names, target),
        None if target.server.is_some() => target.clone(),
        // A stdio server takes no headers, so these are OLD's.
        None if !target.command.is_empty() => {
            TargetArgs { from: None, headers: Vec::new(), ..target.clone() }
        }
        None => {
            return Err(CommandError::usage(
                "canary takes two servers, as in: mcpassay canary OLD NEW",
            ));
        }
    };
    let set_up = |command: &str, target: &TargetArgs| {
        Setup::new(command, &[GateId::CANARY], project.as_ref(), target, tools, rules)
    };
    let mut old = set_up("canary", &side(&args.old, has_names, &flags))?;
    let mut setup = set_up(&format!("canary {}", shell_word(&args.old)), &new)?;
    if let Some(endpoint) = old.target.endpoint() {
        setup.redactor.learn_late_with(|secrets| secrets.learn_url(&endpoint.url));
    }

    if new.headers.is_empty() {
        for (name, value) in target.headers.iter().filter_map(|line| line.split_once(':')) {
            let header = setup.redactor.header_word(name.trim(), value.trim());
            setup.plan.invocation.gate_flags.push(format!("--header {header}"));
        }
    }

    if let Some(from) = target.from.as_ref().filter(|_| new.from.is_none()) {
        setup
            .plan
            .invocation
            .gate_flags
            .push(format!("--from {}", shell_word(&from.to_string_lossy())));
    }

    let named = CanarySection {
        calls: args.calls.resolve(&mut setup.plan)?,
        scenarios: args.scenario.clone(),
        recordings: args.recording.clone(),
        ..CanarySection::default()
    };
    if named.names_inputs() {
        setup.calls_come_from_command_line();
        old.calls_come_from_command_line();
    }
    let usual = project
        .as_ref()
        .map(|project| project.section::<CanarySection>().clone())
        .unwrap_or_default();
    let section = CanarySection {
        min_similarity: args.min_similarity.or(usual.min_similarity),
        max_slowdown: args.max_slowdown.or(usual.max_slowdown),
        ..if named.names_inputs() { named } else { usual }
    };
    prepare(&mut setup, old, &section, project.as_ref(), &new)?;
    setup.plan.invocation.gate_flags.extend(args.repeated());
    gates::run_and_report(setup, report, console).await
}

/// `flags` for the server that a word stands for.
fn side(word: &str, has_names: bool, flags: &TargetArgs) -> TargetArgs {
    let word = Some(word.to_owned());
    match word.as_ref().is_some_and(|word| has_names && !word.contains("://")) {
        true => TargetArgs { url: None, server: word, ..flags.clone() },
        false => TargetArgs { url: word, from: None, ..flags.clone() },
    }
}

/// Sets the gate up to hold the server of `setup`, which is NEW, against `old`.
pub fn prepare(
    setup: &mut Setup,
    mut old: Setup,
    section: &CanarySection,
    project: Option<&Project>,
    target: &TargetArgs,
) -> Result<(), CommandError> {
    setup.plan.calls.run_beside(&mut old.plan.calls);
    if !section.names_inputs() || !section.scenarios.is_empty() {
        let suite = scenarios::load_for(&section.scenarios, project, target)?;
        if suite.scenarios.is_empty() && section.names_inputs() {
            return Err(FileError::new(&section.scenarios[0], "there is no scenario here").into());
        }
        suite.teach_secrets(&setup.redactor);
        suite.teach_secrets(&old.redactor);
        setup.plan.gate_mut::<CanaryGate>().scenarios = suite.scenarios.into();
    }
    for redactor in [&setup.redactor, &old.redactor] {
        teach_secrets(redactor, section.calls.iter().map(|call| &call.arguments));
    }
    let settings = setup.plan.gate_mut::<CanaryGate>();
    for path in &section.recordings {
        settings.recorded.extend(requests_in(path)?);
    }
    settings.calls = section.calls.clone();
    settings.is_automatic = !section.names_inputs();
    settings.min_similarity = section.min_similarity.unwrap_or(settings.min_similarity);
    settings.max_slowdown_ms = section.max_slowdown.map_or(settings.max_slowdown_ms, in_ms);
    let source = old.oauth.map(|settings| credentials::source(&old.target, settings));
    let tracer = || Arc::new(Tracer::new(old.redactor.clone(), false)) as Arc<dyn Observer>;
    settings.old = Some(Old {
        calls: old.plan.calls,
        described: old.redactor.mask(&setup::describe(&old.target, &old.redactor)).into_owned(),
        credentials: source.transpose()?.flatten(),
        tracer: old.trace.then(tracer),
        target: old.target,
        timeout: old.timeout,
        limits: old.limits,
        trust: old.trust,
        revisions: old.plan.revisions,
        redactor: old.redactor,
    })
    .into();
    Ok(())
}

fn requests_in(path: &Path) -> Result<Vec<(String, Value)>, FileError> {
    let recording = authoring::read_recording(path)?;
    let is_input = |method: &str| ["tools/call", "resources/read", "prompts/get"].contains(&method);
    let requests = recording.requests().filter(|(method, _)| is_input(method));
    let requests: Vec<_> =
        requests.map(|(method, params)| (method.to_owned(), params.clone())).collect();
    match requests.is_empty() {
        true => Err(FileError::new(path, "the recording has no call, read or prompt")),
        false => Ok(requests),
    }
}

impl CanaryArgs {
    /// The flags that bear on a finding, for `reproduce`.
    fn repeated(&self) -> Vec<String> {
        let paths = [("--scenario", &self.scenario), ("--recording", &self.recording)];
        let paths = paths.into_iter().flat_map(|(flag, paths)| {
            paths.iter().map(move |path| format!("{flag} {}", shell_word(&path.to_string_lossy())))
        });
        let limits = values::flags([
            ("--min-similarity", self.min_similarity.map(|share| share.to_string())),
            ("--max-slowdown", self.max_slowdown.map(values::spelled)),
        ]);
        paths.chain(limits).collect()
    }
}
