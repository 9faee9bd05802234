//! From arguments and files to a run, and from a run to its masked record.

mod choices;
mod mocks;
mod offline;
mod ownership;
mod secrets;
mod started;
mod wording;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use mcpassay_config::Environment;
use mcpassay_config::{FileError, outputs};
use mcpassay_engine::{Examples, Plan, Progress, RevisionChoice, Run};
use mcpassay_gates::diff::section::DiffSection;
use mcpassay_gates::latency::section::LatencySection;
use mcpassay_model::{GateId, Limits, Redactor, RunRecord, text};
use mcpassay_wire::http::Trust;
use mcpassay_wire::oauth::Settings;
use mcpassay_wire::{Event, Observer, Target};
use tokio::sync::watch;

use self::choices::accepted;
pub use self::choices::{NO_FILE, call_planner, selection};
pub use self::mocks::{start_mock, start_mocks};
pub use self::secrets::redactor;
use self::started::StartedRun;
pub use self::wording::{describe, invocation};
use super::args::{RuleArgs, TargetArgs, ToolArgs};
use super::console::{self, Console};
use super::trace::Tracer;
use super::{CommandError, credentials, target};
use crate::project::{Profile, Project};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CERTIFICATE_FILE_BYTES: u64 = 16 << 20;

/// All that a command needs to talk to a server, checked before anything is sent.
pub struct Setup {
    pub plan: Plan,
    pub redactor: Arc<Redactor>,
    /// None to send no token of ours.
    pub oauth: Option<Settings>,
    /// Whether the project's scenarios and other files are about this server.
    pub is_own_server: bool,
    pub shows_progress: bool,
    pub target: Target,
    pub timeout: Duration,
    pub limits: Limits,
    pub trust: Trust,
    pub file: Option<String>,
    pub trace: bool,
    /// They see the transcript beside the passive rules.
    pub observers: Vec<Arc<dyn Observer>>,
    /// Whether the work waits for Ctrl-C itself, as its ordinary end.
    pub ends_on_signal: bool,
    /// Hears each step, unmasked, in place of the spinner.
    pub listener: Option<Progress>,
    /// Raising it interrupts the run, as Ctrl-C does.
    pub stop: Option<watch::Receiver<bool>>,
}

/// The project file that the user names, or the one that applies to this folder.
pub fn project(args: &TargetArgs) -> Result<Option<Project>, CommandError> {
    let path = args.config.clone().or_else(|| Project::find(&std::env::current_dir().ok()?));
    let rule_ids: Vec<_> = mcpassay_gates::rules().iter().map(|rule| rule.id).collect();
    let environment = Environment::with(&target::variables(args)?);
    Ok(path
        .map(|path| Project::load_under(args.profile.as_deref(), &path, &rule_ids, environment))
        .transpose()?)
}

pub fn profile(args: &TargetArgs, project: Option<&Project>) -> Result<Profile, CommandError> {
    let built_in = || Profile::named(args.profile.as_deref(), &[]).map_err(CommandError::usage);
    project.map_or_else(built_in, |project| Ok(project.profile.clone()))
}

/// Keeps `--output` off the files that the project stores, even if this command does not read them.
fn protect_stored_files(project: &Project) -> Result<(), FileError> {
    let gates = &project.gates.0;
    let (snapshot, baseline) =
        (&gates.get::<DiffSection>().snapshot, &gates.get::<LatencySection>().baseline);
    [snapshot, baseline, &project.rule_set]
        .into_iter()
        .flatten()
        .try_for_each(|path| outputs::protect(path))
}

impl Setup {
    /// `command` is how the command line begins, for `reproduce`.
    pub fn new(
        command: &str,
        gates: &[GateId],
        project: Option<&Project>,
        args: &TargetArgs,
        tools: &ToolArgs,
        rules: &RuleArgs,
    ) -> Result<Self, CommandError> {
        let profile = profile(args, project)?;
        if let Some(gate) = gates.iter().find(|gate| !profile.may_run(**gate)) {
            let name = profile.name.unwrap_or_default();
            return Err(CommandError::usage(format!(
                "the profile {name} allows only harmless probes, and the {gate} gate sends others"
            )));
        }
        let mut entry = target::resolve(args, project)?;
        entry.target.launch().map(target::protect_files).transpose()?;
        project.map(protect_stored_files).transpose()?;
        let redactor = Arc::new(redactor(&entry, args, project));
        entry.warnings.iter().for_each(|warning| console::warn(&redactor.mask(warning)));

        let is_own_server = ownership::is_own_server(&mut entry, args, project);
        let restricted = project.filter(|_| !is_own_server).map(ownership::without_permissions);
        let project = restricted.as_ref().or(project);
        let mut calls = call_planner(tools, &entry, project)?;
        calls.ignores_naming = !is_own_server;

        let limits = limits(args, project)?;
        let mut trust = Trust::default();
        trust.insecure = args.insecure || entry.insecure;
        if let Some(path) = args.ca_cert.as_ref().or(entry.ca_cert.as_ref()) {
            let pem = mcpassay_config::read_text(path, MAX_CERTIFICATE_FILE_BYTES)?;
            trust.add_pem(&pem).map_err(|problem| {
                CommandError::usage(format!("{} cannot be trusted: {problem}", path.display()))
            })?;
        }

        let mut plan = Plan {
            gates: gates.to_vec(),
            revisions: args
                .revision
                .or(entry.revision.map(RevisionChoice::Only))
                .unwrap_or_default(),
            selection: selection(rules, project)?,
            calls,
            accepted: accepted(rules, gates, project)?,
            examples: project.map(examples).unwrap_or_default(),
            fixtures: project.map(|project| project.fixtures.clone()).unwrap_or_default(),
            mocks: start_mocks(project, entry.target.launch().is_some())?,
            fail_on: rules.fail_on.or(profile.fail_on).unwrap_or_default(),
            profile: profile.name,
            seed: rules.seed,
            invocation: invocation(command, args, tools, rules, &redactor),
            redactor: redactor.clone(),
            ..Plan::new(mcpassay_gates::GATES)
        };
        if let Some(project) = project {
            plan.configure_gates(&project.gates.0);
        }
        let file = target::source_file(
            &entry.target,
            args.from.as_deref().or(project.map(|project| project.path.as_path())),
        );
        let timeout = args.timeout.or(entry.timeout).unwrap_or(DEFAULT_TIMEOUT);
        Ok(Self {
            plan,
            redactor,
            oauth: Some(credentials::with_environment(entry.oauth)),
            is_own_server,
            shows_progress: !args.trace,
            target: entry.target,
            timeout,
            limits,
            trust,
            file,
            trace: args.trace,
            observers: Vec::new(),
            ends_on_signal: false,
            listener: None,
            stop: None,
        })
    }

    /// Says that the command line, not the project, names the tools to call.
    pub fn calls_come_from_command_line(&mut self) {
        self.plan.calls.ignores_naming = false;
    }

    /// Does `work` on a run. Gives what it gave, unless it was interrupted, and the masked record.
    pub async fn run<T>(
        self,
        console: Console,
        work: impl AsyncFnOnce(&Run) -> T,
    ) -> Result<(Option<T>, RunRecord), CommandError> {
        // Only these lines are compiled once for each command.
        let started = self.start(console)?;
        let mut outcome = None;
        let has_ended =
            started.drive(Box::pin(async { outcome = Some(work(&started.run).await) })).await;
        Ok((outcome.filter(|_| has_ended), started.finish(has_ended)))
    }

    fn start(self, console: Console) -> Result<StartedRun, CommandError> {
        let stopwatch = Stopwatch::start();
        let described = describe(&self.target, &self.redactor);
        let tracer = self.trace.then(|| {
            Arc::new(Tracer::new(self.redactor.clone(), console.verbose)) as Arc<dyn Observer>
        });
        let observers = Observers(tracer.into_iter().chain(self.observers).collect());
        let spinner = || progress(self.redactor.clone(), self.shows_progress);
        let progress = self.listener.unwrap_or_else(spinner);
        let source =
            self.oauth.map(|settings| credentials::source(&self.target, settings)).transpose()?;
        let run = Run::new(
            self.target,
            self.timeout,
            self.limits,
            self.trust,
            self.plan,
            Some(Arc::new(observers)),
            progress,
        )
        .map_err(|error| {
            CommandError::local(format!("could not make a temporary folder: {error}"))
        })?;
        if let Some(source) = source.flatten() {
            run.server().authorize_with(source, self.redactor.clone());
        }

        let Self { file, ends_on_signal, stop, .. } = self;
        Ok(StartedRun {
            run,
            stopwatch,
            described,
            file,
            ends_on_signal,
            stop,
            is_verbose: console.verbose,
        })
    }
}

/// Tells a record when its run began, and how long it took.
pub struct Stopwatch {
    started_at: SystemTime,
    began: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { started_at: SystemTime::now(), began: Instant::now() }
    }

    pub fn stamp(self, record: &mut RunRecord) {
        record.started_at = humantime::format_rfc3339_seconds(self.started_at).to_string();
        record.duration_ms = self.began.elapsed().as_millis() as u64;
    }
}

struct Observers(Vec<Arc<dyn Observer>>);

impl Observer for Observers {
    fn observe(&self, connection: u32, at: Duration, event: &Event) {
        self.0.iter().for_each(|observer| observer.observe(connection, at, event));
    }
}

pub fn progress(redactor: Arc<Redactor>, is_wanted: bool) -> Progress {
    let spinner = is_wanted.then(console::spinner).flatten();
    Box::new(move |step| {
        if let Some(spinner) = &spinner {
            spinner.set_message(
                text::one_line(&redactor.mask(&text::shorten(step, 200))).into_owned(),
            );
        }
    })
}

pub fn limits(args: &TargetArgs, project: Option<&Project>) -> Result<Limits, CommandError> {
    let mut limits = project.map(|project| project.limits).unwrap_or_default();
    for limit in &args.limits {
        let (name, value) = limit
            .split_once('=')
            .ok_or_else(|| CommandError::usage("--limit takes NAME=VALUE, such as pages=50000"))?;
        limits
            .set(name, value)
            .map_err(|problem| CommandError::usage(format!("--limit: {problem}")))?;
    }
    Ok(limits)
}

fn examples(project: &Project) -> Examples {
    Examples {
        prompts: project.prompt_examples.clone(),
        resources: project.resource_examples.clone(),
    }
}
