//! From arguments and files to a run, and from a run to its masked record.

use std::collections::BTreeMap;
use std::future::Future;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use mcpassay_gates::mock::Mocks;
use mcpassay_gates::{
    Accepted, CallPolicy, Examples, Globs, Invocation, Plan, Progress, RevisionChoice, Run,
    Selection, catalogue, shell_word,
};
use mcpassay_model::{Gate, Limits, Outcome, Redactor, RunRecord, Severity, text};
use mcpassay_wire::http::Trust;
use mcpassay_wire::oauth::Settings;
use mcpassay_wire::{Observer, Target};

use super::args::{RuleArgs, TargetArgs, ToolArgs};
use super::console::{self, Console};
use super::interrupt::unless_interrupted;
use super::trace::Tracer;
use super::{Problem, credentials, target};
use crate::accepted::AcceptedFile;
use crate::files::{self, Environment};
use crate::project::{Profile, Project, ServerEntry};

/// What `--accepted` takes for no file at all.
pub const NO_FILE: &str = "none";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_CERTIFICATE_FILE: u64 = 16 << 20;

/// All that a command needs to talk to a server, checked before anything is sent.
pub struct Setup {
    pub plan: Plan,
    pub redactor: Arc<Redactor>,
    /// None to send no token of ours.
    pub oauth: Option<Settings>,
    pub shows_progress: bool,
    pub target: Target,
    pub timeout: Duration,
    pub limits: Limits,
    pub trust: Trust,
    pub file: Option<String>,
    pub trace: bool,
}

/// The project file that the user names, or the one that applies to this folder.
pub fn project(args: &TargetArgs) -> Result<Option<Project>, Problem> {
    let path = args.config.clone().or_else(|| Project::find(&std::env::current_dir().ok()?));
    let rule_ids: Vec<_> = catalogue::rules().iter().map(|rule| rule.id).collect();
    let environment = Environment::with(&target::variables(args)?);
    Ok(path
        .map(|path| Project::load_under(args.profile.as_deref(), &path, &rule_ids, environment))
        .transpose()?)
}

pub fn profile(args: &TargetArgs, project: Option<&Project>) -> Result<Profile, Problem> {
    let built_in = || Profile::named(args.profile.as_deref(), &[]).map_err(Problem::usage);
    project.map_or_else(built_in, |project| Ok(project.profile.clone()))
}

impl Setup {
    /// `command` is how the command line begins, for `reproduce`.
    pub fn new(
        command: &str,
        gates: &[Gate],
        project: Option<&Project>,
        args: &TargetArgs,
        tools: &ToolArgs,
        rules: &RuleArgs,
    ) -> Result<Self, Problem> {
        let profile = profile(args, project)?;
        if let Some(gate) = gates.iter().find(|gate| !profile.may_run(**gate)) {
            let name = profile.name.unwrap_or_default();
            return Err(Problem::usage(format!(
                "the profile {name} allows only harmless probes, and the {gate} gate sends others"
            )));
        }
        let entry = target::resolve(args, project)?;
        let redactor = Arc::new(redactor(&entry, args, project));
        entry.warnings.iter().for_each(|warning| console::warn(&redactor.mask(warning)));

        let mut limits = project.map(|project| project.limits).unwrap_or_default();
        for limit in &args.limits {
            let (name, value) = limit
                .split_once('=')
                .ok_or_else(|| Problem::usage("--limit takes NAME=VALUE, such as pages=50000"))?;
            limits
                .set(name, value)
                .map_err(|problem| Problem::usage(format!("--limit: {problem}")))?;
        }
        let mut trust = Trust::default();
        trust.insecure = args.insecure || entry.insecure;
        if let Some(path) = args.ca_cert.as_ref().or(entry.ca_cert.as_ref()) {
            let pem = files::read_text(path, LARGEST_CERTIFICATE_FILE)?;
            trust.add_pem(&pem).map_err(|problem| {
                Problem::usage(format!("{} cannot be trusted: {problem}", path.display()))
            })?;
        }

        let plan = Plan {
            gates: gates.to_vec(),
            revisions: args
                .revision
                .or(entry.revision.map(RevisionChoice::Only))
                .unwrap_or_default(),
            selection: selection(rules, project)?,
            calls: call_policy(tools, &entry, project)?,
            fuzz: project.map(|project| project.fuzz).unwrap_or_default(),
            accepted: accepted(rules, gates, project)?,
            examples: project.map(examples).unwrap_or_default(),
            fixtures: project.map(|project| project.fixtures.clone()).unwrap_or_default(),
            mocks: start_mocks(project, entry.target.launch().is_some())?,
            fail_on: rules.fail_on.or(profile.fail_on).unwrap_or_default(),
            profile: profile.name,
            seed: rules.seed,
            invocation: invocation(command, args, tools, rules, &redactor),
            redactor: redactor.clone(),
            ..Plan::default()
        };
        let file = target::source_file(
            &entry.target,
            args.from.as_deref().or(project.map(|project| project.path.as_path())),
        );
        let timeout = args.timeout.or(entry.timeout).unwrap_or(DEFAULT_TIMEOUT);
        Ok(Self {
            plan,
            redactor,
            oauth: Some(credentials::with_environment(entry.oauth)),
            shows_progress: !args.trace,
            target: entry.target,
            timeout,
            limits,
            trust,
            file,
            trace: args.trace,
        })
    }

    /// Does `work` on a run. Gives what it gave, unless it was interrupted, and the masked record.
    pub async fn run<T>(
        self,
        console: Console,
        work: impl AsyncFnOnce(&Run) -> T,
    ) -> Result<(Option<T>, RunRecord), Problem> {
        let (started_at, began) = (SystemTime::now(), Instant::now());
        let described = describe(&self.target, &self.redactor);
        let tracer = self.trace.then(|| {
            Arc::new(Tracer::new(self.redactor.clone(), console.verbose)) as Arc<dyn Observer>
        });
        let progress = progress(self.redactor.clone(), self.shows_progress);
        let source =
            self.oauth.map(|settings| credentials::source(&self.target, settings)).transpose()?;
        let mocks = self.plan.mocks.clone();
        let run = Run::new(
            self.target,
            self.timeout,
            self.limits,
            self.trust,
            self.plan,
            tracer,
            progress,
        )
        .map_err(|error| Problem::local(format!("could not make a temporary folder: {error}")))?;
        if let Some(source) = source.flatten() {
            run.server().authorize_with(source, self.redactor.clone());
        }

        let outcome = unless_interrupted(then_stop(&run, work(&run))).await;
        let mut record = run.finish(outcome.is_none());
        record.started_at = humantime::format_rfc3339_seconds(started_at).to_string();
        record.duration_ms = began.elapsed().as_millis() as u64;
        (record.server.target, record.server.file) = (described, self.file);
        self.redactor.mask_record(&mut record);
        if record.outcome != Outcome::Pass || console.verbose {
            warn_of_unrouted(&mocks, &self.redactor);
        }
        Ok((outcome, record))
    }
}

/// The project's mocks, answering. Unless they `are_needed`, one whose port is taken is left out:
/// a server that runs already may well be using `mcpassay mock`.
pub fn start_mocks(project: Option<&Project>, are_needed: bool) -> Result<Mocks, Problem> {
    let mut started = Vec::new();
    for mock in project.into_iter().flat_map(|project| project.mocks.mocks.iter()) {
        let Err(error) = mock.start() else {
            started.push(mock.clone());
            continue;
        };
        let problem =
            format!("the mock {} cannot listen at {}: {}", mock.name(), mock.url(), error.kind());
        if are_needed {
            return Err(Problem::local(format!(
                "{problem}\nStop what is there, or leave out the mock's port to get a free one."
            )));
        }
        console::warn(&format!("{problem}; going on without it"));
    }
    Ok(started.into_iter().collect())
}

/// A missing route is a likely cause of a failure, and nothing else would show it.
fn warn_of_unrouted(mocks: &Mocks, redactor: &Redactor) {
    for mock in mocks.iter() {
        let requests = mock.requests();
        if let Some(first) =
            requests.iter().find(|request| !request.is_routed && !request.is_faulted)
        {
            let request = format!("{} {}", first.method, redactor.mask(first.path()));
            let request = text::one_line(&text::shorten(&request, 200)).into_owned();
            console::warn(&format!(
                "the mock {} has no route for {request}, and answered 404",
                mock.name()
            ));
        }
    }
}

async fn then_stop<T>(run: &Run, work: impl Future<Output = T>) -> T {
    let outcome = work.await;
    run.stop().await;
    outcome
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

/// Learns every secret that the server could have been given, by us or by our own environment.
pub fn redactor(entry: &ServerEntry, args: &TargetArgs, project: Option<&Project>) -> Redactor {
    let mut redactor = Redactor::default();
    for (name, value) in std::env::vars_os() {
        redactor.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
    let given = entry.target.launch().into_iter().flat_map(|launch| &launch.env);
    let substituted =
        entry.variables.iter().chain(project.into_iter().flat_map(|project| &project.variables));
    given.chain(substituted).for_each(|(name, value)| redactor.learn_variable(name, value));
    args.env
        .iter()
        .filter_map(|pair| pair.split_once('='))
        .for_each(|(name, value)| redactor.learn_variable(name, value));
    let tokens = project.into_iter().flat_map(|project| project.fixtures.tokens.values());
    tokens.chain(&entry.oauth.client_secret).for_each(|secret| redactor.learn(secret));
    if let Some(launch) = entry.target.launch() {
        redactor.learn_arguments(&launch.args);
    }
    if let Some(endpoint) = entry.target.endpoint() {
        redactor.learn_url(&endpoint.url);
        endpoint.headers.iter().for_each(|(name, value)| redactor.learn_header(name, value));
    }
    redactor
}

fn accepted(
    args: &RuleArgs,
    gates: &[Gate],
    project: Option<&Project>,
) -> Result<Option<Accepted>, Problem> {
    let usual = || {
        // A tree that is audited may be a stranger's, and must not excuse itself.
        let is_trusted = project.is_some() || gates != [Gate::Audit];
        Some(crate::accepted::usual_path(project)).filter(|path| is_trusted && path.exists())
    };
    let path = args.accepted.clone().or_else(usual).filter(|path| path != Path::new(NO_FILE));
    Ok(path.map(|path| AcceptedFile::read(&path)).transpose()?.map(|file| file.for_today()))
}

fn pinned_rules(project: Option<&Project>) -> Result<Option<BTreeMap<String, Severity>>, Problem> {
    let Some(path) = project.and_then(|project| project.rule_set.as_ref()) else { return Ok(None) };
    let pinned = crate::rule_set::read(path)?;
    if let newer @ 1.. =
        catalogue::rules().iter().filter(|rule| !pinned.contains_key(rule.id)).count()
    {
        let (newer, path) = (text::count(newer, "newer rule"), path.display());
        console::warn(&format!(
            "the pinned rule set leaves out {newer}; `mcpassay rules --save {path} --update` takes them in"
        ));
    }
    Ok(Some(pinned))
}

pub fn selection(args: &RuleArgs, project: Option<&Project>) -> Result<Selection, Problem> {
    let rules = catalogue::rules();
    for (flag, pattern) in args
        .only
        .iter()
        .map(|glob| ("--only", glob))
        .chain(args.skip.iter().map(|glob| ("--skip", glob)))
    {
        let glob = Globs::new([pattern]).map_err(Problem::usage)?;
        if !rules.iter().any(|rule| glob.matches(rule.id)) {
            let near = text::nearest(pattern, rules.iter().map(|rule| rule.id));
            let advice = near.map_or_else(
                || "`mcpassay rules` lists them".to_owned(),
                |near| format!("did you mean {near}?"),
            );
            return Err(Problem::usage(format!(
                "{flag} {} matches no rule; {advice}",
                text::quote(pattern)
            )));
        }
    }
    // A rule's own id beats a glob, and a longer glob a shorter one.
    let mut settings: Vec<_> = project.into_iter().flat_map(|project| &project.rules).collect();
    settings
        .sort_by_key(|(pattern, _)| (rules.iter().any(|rule| rule.id == *pattern), pattern.len()));
    let severities =
        settings.into_iter().map(|(pattern, severity)| Ok((Globs::new([pattern])?, *severity)));
    let profile = project.map(|project| project.profile.clone()).unwrap_or_default();
    let only = if args.only.is_empty() { &profile.only } else { &args.only };
    Ok(Selection {
        only: (!only.is_empty()).then(|| Globs::new(only)).transpose().map_err(Problem::usage)?,
        skip: Globs::new(args.skip.iter().chain(&profile.skip)).map_err(Problem::usage)?,
        pinned: pinned_rules(project)?,
        severities: severities.collect::<Result<_, String>>().map_err(Problem::usage)?,
    })
}

pub fn call_policy(
    args: &ToolArgs,
    entry: &ServerEntry,
    project: Option<&Project>,
) -> Result<CallPolicy, Problem> {
    let permissive = project.filter(|project| !project.profile.harmless);
    let allowed = args
        .allow_tool
        .iter()
        .chain(permissive.into_iter().flat_map(|project| &project.allow_tools));
    let denied = args
        .deny_tool
        .iter()
        .chain(project.into_iter().flat_map(|project| &project.deny_tools))
        .cloned();
    Ok(CallPolicy {
        allow: Globs::new(allowed).map_err(Problem::usage)?,
        deny: Globs::new(denied.chain(entry.denied_tools.iter().map(|name| globset::escape(name))))
            .map_err(Problem::usage)?,
        enabled: entry.enabled_tools.clone(),
        no_calls: args.no_calls,
    })
}

fn examples(project: &Project) -> Examples {
    Examples {
        tools: project.tool_examples.clone(),
        prompts: project.prompt_examples.clone(),
        resources: project.resource_examples.clone(),
    }
}

/// The user's own flags again, as far as they bear on what a run finds.
pub fn invocation(
    command: &str,
    args: &TargetArgs,
    tools: &ToolArgs,
    rules: &RuleArgs,
    redactor: &Redactor,
) -> Invocation {
    let word = |word: &str| shell_word(&redactor.mask(word));
    let flags = |flag: &str, values: &[String]| {
        values.iter().map(|value| format!("{flag} {}", word(value))).collect::<Vec<_>>()
    };
    let path = |path: &Option<std::path::PathBuf>| {
        Vec::from_iter(path.as_deref().map(Path::to_string_lossy).map(String::from))
    };
    let switch = |flag: &str, is_on: bool| Vec::from_iter(is_on.then(|| flag.to_owned()));

    let gate_flags = [
        flags("--allow-tool", &tools.allow_tool),
        flags("--deny-tool", &tools.deny_tool),
        switch("--no-calls", tools.no_calls),
        switch(&format!("--seed {}", rules.seed), rules.seed != 0),
    ];
    let target =
        [
            flags("--config", &path(&args.config)),
            flags("--profile", args.profile.as_slice()),
            flags("--from", &path(&args.from)),
            flags("--server", args.server.as_slice()),
            flags(
                "--transport",
                &Vec::from_iter(args.transport.map(|transport| transport.to_string())),
            ),
            flags("--header", &args.headers),
            flags("--env", &args.env),
            flags(
                "--timeout",
                &Vec::from_iter(args.timeout.map(|timeout| {
                    humantime::format_duration(timeout).to_string().replace(' ', "")
                })),
            ),
            flags("--ca-cert", &path(&args.ca_cert)),
            switch("--insecure", args.insecure),
            flags("--limit", &args.limits),
            Vec::from_iter(args.url.as_deref().map(word)),
            switch("--", !args.command.is_empty()),
            args.command.iter().map(|each| word(each)).collect(),
        ];
    Invocation {
        command: command.to_owned(),
        gate_flags: gate_flags.concat(),
        target: target.concat(),
    }
}

pub fn describe(target: &Target, redactor: &Redactor) -> String {
    match target {
        Target::Http { endpoint, .. } => endpoint.url.to_string(),
        Target::Stdio(launch) => {
            let words = [&launch.program].into_iter().chain(&launch.args);
            words.map(|word| shell_word(&redactor.mask(word))).collect::<Vec<_>>().join(" ")
        }
    }
}
