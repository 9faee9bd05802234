//! `eval`, and `generate --evals`.

pub mod cases;
mod draft;
pub mod models;
pub mod options;
mod replies;
pub mod schema;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use clap::{Args, Subcommand};
use mcpassay_agent::{Caps, Provider};
use mcpassay_config::{Environment, Variables, suggest};
use mcpassay_engine::{Globs, shell_word};
use mcpassay_gates::eval::{Attachment, Case, EvalGate};
use mcpassay_model::eval::{CaseResult, EvalDetails};
use mcpassay_model::{GateId, Redactor, Severity, text};

use self::cases::Suite;
pub use self::draft::{DraftArgs, generate};
use self::options::Options;
use self::replies::Recorder;
use super::scenarios::{files_under, split_positionals};
use crate::cli::args::{GateArgs, RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult, credentials, target};
use crate::project::Project;

pub const USUAL_FOLDER: &str = "mcp-evals";
const MAX_TRIALS: usize = 100_000;

#[derive(Subcommand)]
pub enum Command {
    /// Have a language model use the server, and judge what it does
    #[command(after_help = "Examples:
  mcpassay eval --model anthropic:MODEL -- node server.js
  mcpassay eval --model openai-compatible:MODEL --base-url http://127.0.0.1:11434/v1 --trials 10 --min-pass-rate 0.8
  mcpassay eval mcp-evals/refunds.yaml --model local --save-replies replies.json
  mcpassay eval --replay replies.json")]
    Eval(EvalArgs),
}

#[derive(Args)]
#[command(mut_arg("url", |url| url.index(1).hide(true)), mut_arg("command", |command| command.index(3)))]
pub struct EvalArgs {
    /// Eval files and folders, and the server's URL if it has one [default: mcp-evals]
    #[arg(value_name = "PATH", index = 2)]
    paths: Vec<String>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(Command::Eval(mut args): Command, console: Console) -> ExitResult {
    let paths = split_positionals(&args.paths, &mut args.gate.target)?;
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let words = paths.iter().map(|path| format!(" {}", shell_word(&path.to_string_lossy())));
    let command = format!("eval{}", words.collect::<String>());
    let mut setup = Setup::new(&command, &[GateId::EVAL], project.as_ref(), target, tools, rules)?;
    setup.calls_come_from_command_line();
    prepare(&mut setup, project.as_ref(), &paths, &args.options, target, tools)?;
    let file = args.options.save_replies.as_ref();
    let recorder = file.map(|file| Recorder::new(file, args.options.force)).transpose()?;
    setup.plan.gate_mut::<EvalGate>().recorder =
        recorder.as_ref().map(|recorder| recorder.slot.clone());
    let ended = super::gates::run_and_report(setup, report, console).await;
    recorder.map_or(Ok(()), Recorder::save).and(ended)
}

/// Sets the gate up with the cases at these paths, or with none the project's own.
pub fn prepare(
    setup: &mut Setup,
    project: Option<&Project>,
    paths: &[PathBuf],
    flags: &Options,
    target: &TargetArgs,
    tools: &ToolArgs,
) -> Result<(), CommandError> {
    let options = &project.map_or(flags.clone(), |project| flags.over(&project.eval.options));
    let suite = load(paths, project, target)?;
    let mut secrets = Redactor::default();
    suite.variables.iter().for_each(|(name, value)| secrets.learn_variable(name, value));
    models::teach(&setup.redactor, &secrets, suite.variables.into_iter().map(|it| it.1).collect());

    let (usual, caps) = (EvalGate::default(), Caps::default());
    let is_given = target.url.is_some() || !target.command.is_empty();
    let name = (!is_given).then(|| target::resolve(target, project)).transpose()?.map(|it| it.name);
    let mut settings = EvalGate {
        cases: chosen(suite.cases, &options.cases)?,
        profile: options.host.unwrap_or_default(),
        attachments: attachments(options, name.as_deref(), setup, project, target, tools)?,
        alias: name,
        trials: options.trials,
        jobs: options.jobs.unwrap_or(usual.jobs),
        min_pass_rate: options.min_pass_rate.unwrap_or(usual.min_pass_rate),
        caps: Caps {
            turns: options.max_turns.unwrap_or(caps.turns),
            tokens: options.max_trial_tokens.unwrap_or(caps.tokens),
            time: options.max_trial_time.unwrap_or(caps.time),
        },
        baseline: options.baseline.as_deref().map(baseline).transpose()?,
        suggests: options.suggest,
        ..usual
    };
    match &options.replay {
        Some(path) => replies::replay(replies::read(path)?, options, &mut settings)?,
        None => choose_models(options, project, setup, &mut settings)?,
    }
    let trials = settings.cases.len() * settings.models.len() * options.trials.unwrap_or(1);
    if trials > MAX_TRIALS {
        let (trials, most) = (text::thousands(trials), text::thousands(MAX_TRIALS));
        return Err(CommandError::usage(format!(
            "that would be {trials} trials; the most is {most}"
        )));
    }
    *setup.plan.gate_mut::<EvalGate>() = settings;
    setup.plan.invocation.gate_flags.extend(flags.flags());
    Ok(())
}

pub fn has_any(project: Option<&Project>) -> bool {
    !usual_paths(project).is_empty()
}

/// Adds this gate to `check`, if the project has cases, and a model or a recording to run them with.
pub fn join_check(
    setup: &mut Setup,
    project: Option<&Project>,
    target: &TargetArgs,
    tools: &ToolArgs,
) -> Result<(), CommandError> {
    let Some(own) = project.map(|project| &project.eval) else { return Ok(()) };
    let has_model = !(own.models.is_empty() && own.options.models.is_empty());
    if (has_model || own.options.replay.is_some()) && !usual_paths(project).is_empty() {
        prepare(setup, project, &[], &Options::default(), target, tools)?;
        setup.plan.gates.push(GateId::EVAL);
    }
    Ok(())
}

/// Sets the gate up to replay what a real model did with the demo server.
pub fn prepare_demo(setup: &mut Setup) -> Result<(), CommandError> {
    let mut suite = Suite::default();
    let root = mcpassay_config::parse_yaml(Path::new(""), include_str!("demo/cases.yaml"))?;
    suite.read(&root, Variables::default(), None)?;
    let recording = replies::parse(Path::new("replies.json"), include_str!("demo/replies.json"))?;
    setup.plan.gate_mut::<EvalGate>().cases = suite.cases;
    // That model is tiny, and its slips are not the demo server's fault.
    let slips = Globs::new(["eval-case-passes"]).map_err(CommandError::local)?;
    setup.plan.selection.severities.push((slips, Some(Severity::Note)));
    replies::replay(recording, &Options::default(), setup.plan.gate_mut::<EvalGate>())
}

fn load(
    paths: &[PathBuf],
    project: Option<&Project>,
    args: &TargetArgs,
) -> Result<Suite, CommandError> {
    let paths = if paths.is_empty() { &usual_paths(project) } else { paths };
    let environment = Environment::with(&target::variables(args)?);
    let vars = project.map_or_else(|| Variables::new(environment), Project::scope);
    let mut suite = Suite::default();
    for file in files_under(paths, &["yaml", "yml"])? {
        suite.read(&mcpassay_config::read_yaml(&file)?, vars.clone(), project)?;
    }
    if suite.cases.is_empty() {
        return Err(CommandError::run_error(format!(
            "there are no eval cases to run\nWrite some in {USUAL_FOLDER}/, name a file, or have a model draft them with `mcpassay generate --evals`."
        )));
    }
    Ok(suite)
}

fn usual_paths(project: Option<&Project>) -> Vec<PathBuf> {
    match project.map(|project| &project.eval.paths).filter(|paths| !paths.is_empty()) {
        Some(paths) => paths.clone(),
        None => {
            Vec::from_iter(Some(usual_folder(project)).filter(|it| it.symlink_metadata().is_ok()))
        }
    }
}

fn usual_folder(project: Option<&Project>) -> PathBuf {
    project.map(Project::folder).unwrap_or_default().join(USUAL_FOLDER)
}

fn chosen(cases: Vec<Case>, patterns: &[String]) -> Result<Vec<Case>, CommandError> {
    let mut is_chosen = vec![patterns.is_empty(); cases.len()];
    let names: Vec<_> = cases.iter().map(Case::name).collect();
    for pattern in patterns {
        // A name may have brackets in it.
        let own = names.contains(&pattern.as_str()).then(|| globset::escape(pattern));
        let glob = Globs::new([own.as_ref().unwrap_or(pattern)]).unwrap_or_default();
        let matches = |name: &&str| name == pattern || glob.matches(name);
        if !names.iter().any(matches) {
            let (advice, pattern) = (suggest(pattern, &names), text::quote(pattern));
            return Err(CommandError::usage(format!("--case {pattern} matches no case; {advice}")));
        }
        is_chosen.iter_mut().zip(&names).for_each(|(it, name)| *it |= matches(name));
    }
    Ok(cases.into_iter().zip(is_chosen).filter_map(|(case, it)| it.then_some(case)).collect())
}

fn choose_models(
    options: &Options,
    project: Option<&Project>,
    setup: &Setup,
    settings: &mut EvalGate,
) -> Result<(), CommandError> {
    // The address is one provider's. Another vendor's requests, and its key, must not go there.
    let provider = |name: &str| Provider::named(name.split_once(':')?.0);
    let spelled_out = options.models.iter().chain(&options.judge).filter_map(|name| provider(name));
    let relocated = spelled_out.min_by_key(|provider| *provider != Provider::OpenAiCompatible);
    let resolve = |name: Option<&str>| {
        let base_url = options.base_url.as_ref().filter(|_| name.and_then(provider) == relocated);
        models::resolve(name, base_url, project, setup)
    };
    let first = options.models.first().map(String::as_str);
    let others = options.models.iter().skip(1).map(|name| Some(name.as_str()));
    for name in [first].into_iter().chain(others) {
        let model = resolve(name)?;
        if settings.models.iter().all(|other| other.name != model.name) {
            settings.models.push(model);
        }
    }
    settings.judge = options.judge.as_deref().map(|name| resolve(Some(name))).transpose()?;
    if options.base_url.is_some() && relocated.is_none() {
        return Err(CommandError::usage(
            "--base-url needs a model that is given as PROVIDER:MODEL",
        ));
    }
    Ok(())
}

fn attachments(
    options: &Options,
    tested: Option<&str>,
    setup: &Setup,
    project: Option<&Project>,
    target: &TargetArgs,
    tools: &ToolArgs,
) -> Result<Vec<Attachment>, CommandError> {
    if !options.attach.is_empty() && project.is_none() && target.from.is_none() {
        return Err(CommandError::usage(
            "--attach names a server of mcpassay.yaml or of --from FILE",
        ));
    }
    let mut attachments = Vec::<Attachment>::new();
    for name in options.attach.iter().filter(|name| Some(name.as_str()) != tested) {
        if attachments.iter().any(|other| other.name == *name) {
            continue;
        }
        // The headers and variables on the command line are meant for the server under test.
        let (server, from, timeout) = (Some(name.clone()), target.from.clone(), target.timeout);
        let args = TargetArgs { server, from, timeout, ..TargetArgs::default() };
        let mut own = Setup::new("eval", &[], project, &args, tools, &RuleArgs::default())?;
        own.plan.calls.ignores_naming &= setup.plan.calls.ignores_naming;
        setup.plan.calls.run_beside(&mut own.plan.calls);
        let (launch, endpoint) = (own.target.launch(), own.target.endpoint());
        let pairs = launch.iter().flat_map(|it| &it.env);
        let pairs = pairs.chain(endpoint.iter().flat_map(|it| &it.headers));
        let mut texts: Vec<_> = pairs.map(|(_, value)| value.clone()).collect();
        texts.extend(launch.map(|launch| launch.args.join(" ")));
        texts.extend(endpoint.map(|endpoint| endpoint.url.to_string()));
        texts.extend(own.oauth.as_ref().and_then(|oauth| oauth.client_secret.clone()));
        models::teach(&setup.redactor, &own.redactor, texts);
        let source = own.oauth.map(|oauth| credentials::source(&own.target, oauth)).transpose()?;
        attachments.push(Attachment {
            name: name.clone(),
            target: own.target,
            timeout: own.timeout,
            trust: own.trust,
            revision: match own.plan.revisions {
                mcpassay_engine::RevisionChoice::Only(revision) => Some(revision),
                _ => None,
            },
            policy: own.plan.calls,
            credentials: Mutex::new(source.flatten()),
        });
    }
    Ok(attachments)
}

fn baseline(path: &Path) -> Result<Vec<CaseResult>, CommandError> {
    let bad = |problem| CommandError::usage(format!("{}: {problem}", path.display()));
    let record = super::report::read(path)?;
    let details = EvalDetails::of(&record);
    let is_sound = |case: &CaseResult| case.passed <= case.tested() && case.trials <= MAX_TRIALS;
    let cases = details.map(|details| details.cases).filter(|cases| cases.iter().all(is_sound));
    cases.ok_or_else(|| bad("this run record holds no results of evals".to_owned()))
}
