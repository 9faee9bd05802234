//! Which servers are monitored, and setting up each probe of one.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches};
use mcpassay_config::FileError;
use mcpassay_engine::Globs;
use mcpassay_engine::chosen_call::ChosenCall;
use mcpassay_model::text;
use mcpassay_scenario::Scenario;
use mcpassay_scenario::read::document::Suite;
use mcpassay_schema::Bounds;

use super::args::ProbeArgs;
use super::probe::Probe;
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, credentials};
use crate::commands::latency::calls::teach_secrets;
use crate::commands::scenarios;
use crate::project::{Profile, Project};

/// Endless pages would hold a probe for days. It gets the longest of these and the interval.
const TIMEOUTS_IN_A_PROBE: u32 = 10;
const PROBE_TIME: Duration = Duration::from_secs(300);

/// The usual flags of a target, with any number of URLs or of `--server`.
#[derive(Clone, Default)]
pub struct Targets {
    pub common: TargetArgs,
    urls: Vec<String>,
    names: Vec<String>,
}

impl Args for Targets {
    fn augment_args(command: Command) -> Command {
        let command = TargetArgs::augment_args(command);
        command.mut_args(|arg| match arg.get_id().as_str() {
            "url" => arg.action(ArgAction::Append).num_args(1..).help("The servers' http:// or https:// URLs"),
            "server" => arg.action(ArgAction::Append).help("A server of the project file, or of --from; repeatable [default: all of the project's]"),
            _ => arg,
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Targets {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let all = |id| matches.get_many::<String>(id).into_iter().flatten().cloned().collect();
        let common = TargetArgs::from_arg_matches(matches)?;
        Ok(Self { common, urls: all("url"), names: all("server") })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|targets| *self = targets)
    }
}

impl Targets {
    /// The flags as they would be for each server alone.
    fn each(&self, project: Option<&Project>) -> Result<Vec<TargetArgs>, CommandError> {
        let common = &self.common;
        let named = |name: &str| TargetArgs { server: Some(name.to_owned()), ..common.clone() };
        if self.urls.len() > 1 && !common.command.is_empty() {
            return Err(CommandError::usage("a command after -- goes with one URL at most"));
        }
        let mut words = self.urls.iter().filter(|word| !word.contains([':', '.', '/']));
        let meant = |word| Some((word, text::nearest(word, ["mark", "status", "accept"])?));
        if let Some((word, meant)) = words.find_map(|word| meant(word.as_str())) {
            let word = text::quote(word);
            return Err(CommandError::usage(format!(
                "{word} is not a URL; did you mean `monitor {meant}`?"
            )));
        }
        let is_given = !common.command.is_empty() || common.from.is_some();
        Ok(match project {
            _ if !self.urls.is_empty() => {
                let at = |url: &String| TargetArgs { url: Some(url.clone()), ..common.clone() };
                self.urls.iter().map(at).collect()
            }
            _ if !self.names.is_empty() => self.names.iter().map(|name| named(name)).collect(),
            Some(Project { profile: Profile { server: Some(name), .. }, .. }) if !is_given => {
                vec![named(name)]
            }
            Some(project) if !is_given && !project.monitor.servers.is_empty() => {
                project.monitor.servers.iter().map(|name| named(name)).collect()
            }
            Some(project) if !is_given && !project.server_names().is_empty() => {
                project.server_names().into_iter().map(named).collect()
            }
            _ => vec![common.clone()],
        })
    }
}

pub struct MonitoredServer {
    /// Its name in the project file, or else its URL or command, masked.
    pub name: String,
    target: TargetArgs,
    calls: Vec<(String, ChosenCall)>,
    suite: Rc<Scenarios>,
    /// The calls and scenarios that the user has been told are not run.
    skipped: RefCell<HashSet<String>>,
}

impl MonitoredServer {
    /// Silence would pass for their success.
    fn tell_skipped(&self, probe: &Probe) {
        for (what, why) in probe.skipped_calls.iter().chain(&probe.skipped) {
            if self.skipped.borrow_mut().insert(what.clone()) {
                console::warn(&format!("the {what} is not run on {}: {why}", self.name));
            }
        }
    }
}

/// Scenario files as they were read at the start. Servers that name the same files share them.
#[derive(Default)]
struct Scenarios {
    scenarios: Arc<[Scenario]>,
    /// What is left of the suite, which knows the secrets.
    rest: Suite,
}

impl Scenarios {
    fn load(
        paths: &[PathBuf],
        project: Option<&Project>,
        args: &TargetArgs,
    ) -> Result<Self, CommandError> {
        let Some(first) = paths.first() else { return Ok(Self::default()) };
        let mut rest = scenarios::load_for(paths, project, args)?;
        if rest.scenarios.is_empty() {
            return Err(FileError::new(first, "there is no scenario here").into());
        }
        Ok(Self { scenarios: std::mem::take(&mut rest.scenarios).into(), rest })
    }
}

pub struct MonitoredServers {
    pub members: Vec<MonitoredServer>,
    pub bounds: Bounds,
    project: Option<Project>,
    tools: ToolArgs,
    interval: Duration,
}

impl MonitoredServers {
    /// Checks every server's settings. Nothing is sent.
    pub fn new(
        args: &ProbeArgs,
        project: Option<Project>,
        interval: Duration,
    ) -> Result<Self, CommandError> {
        let section = project.as_ref().map(|project| project.monitor.clone()).unwrap_or_default();
        let mut monitored = Self {
            members: Vec::new(),
            bounds: Bounds::default(),
            project,
            tools: args.tools.clone(),
            interval,
        };
        let (mut names, mut suites) = (HashSet::new(), HashMap::new());
        for target in args.targets.each(monitored.project.as_ref())? {
            let mut setup = monitored.setup(&target)?;
            setup
                .oauth
                .take()
                .map(|oauth| credentials::source(&setup.target, oauth))
                .transpose()?;
            let described = || setup::describe(&setup.target, &setup.redactor);
            let name = target.server.clone().unwrap_or_else(described);
            let name = text::one_line(&setup.redactor.mask(&name)).into_owned();
            if !names.insert(name.clone()) {
                let message = format!("two of the servers go by the name {}", text::quote(&name));
                return Err(CommandError::usage(
                    message + "; name each once, in the project file if need be",
                ));
            }
            let mut calls = args.calls.resolve(&mut setup.plan)?;
            // The project's probes may write, so they go only to its own servers.
            if calls.is_empty() && setup.is_own_server {
                calls = section.calls_of(target.server.as_deref());
            }
            calls.retain(|call| {
                let skip_reason = setup.plan.calls.denial(&call.tool);
                let tell =
                    |why| console::warn(&format!("{} is not called on {name}: {why}", call.tool));
                skip_reason.map(|skip_reason| tell(skip_reason.reason)).is_none()
            });
            let calls = ChosenCall::names(&calls).into_iter().zip(calls).collect();
            monitored.bounds = Bounds { max_subschemas: setup.limits.schema_size };
            let paths = match args.scenario.as_slice() {
                [] if setup.is_own_server => section.scenarios_of(target.server.as_deref()),
                paths => paths,
            };
            if !suites.contains_key(paths) {
                let loaded = Scenarios::load(paths, monitored.project.as_ref(), &target)?;
                suites.insert(paths, Rc::new(loaded));
            }
            let (suite, skipped) = (Rc::clone(&suites[paths]), RefCell::default());
            monitored.members.push(MonitoredServer { name, target, calls, suite, skipped });
        }
        Ok(monitored)
    }

    fn setup(&self, target: &TargetArgs) -> Result<Setup, CommandError> {
        let (project, rules) = (self.project.as_ref(), RuleArgs::default());
        let mut setup = Setup::new("monitor", &[], project, target, &self.tools, &rules)?;
        setup.shows_progress = false;
        setup.calls_come_from_command_line();
        // A probe reports no findings, so none is collected.
        setup.plan.selection.only = Some(Globs::default());
        Ok(setup)
    }

    /// Each probe is a run of its own, so nothing piles up and a new login is seen. None if interrupted.
    pub async fn probe(
        &self,
        member: &MonitoredServer,
        console: Console,
    ) -> Result<Option<Probe>, CommandError> {
        let setup = self.setup(&member.target)?;
        member.suite.rest.teach_secrets(&setup.redactor);
        teach_secrets(&setup.redactor, member.calls.iter().map(|(_, call)| &call.arguments));
        let longest = (setup.timeout * TIMEOUTS_IN_A_PROBE).max(PROBE_TIME).max(self.interval);
        let work = async |run: &mcpassay_engine::Run| {
            let probe = tokio::time::timeout(
                longest,
                super::probe::probe(run, &member.calls, &member.suite.scenarios),
            )
            .await;
            probe.unwrap_or_else(|_| {
                let down = format!("the probe did not end within {}", text::duration(longest));
                Probe { down: Some(down), ..Probe::default() }
            })
        };
        Ok(setup.run(console, work).await?.0.inspect(|probe| member.tell_skipped(probe)))
    }
}
