//! Which servers the page may pick, and what goes with each.

use mcpassay_agent::Model;
use mcpassay_engine::GateSpec;
use mcpassay_gates::eval::Profile;
use mcpassay_model::text;
use mcpassay_wire::Target;
use mcpassay_wire::oauth::Settings;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::WebApp;
use crate::cli::args::{TargetArgs, ToolArgs};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, target};
use crate::commands::eval::models;
use crate::project::Project;

/// Whether the gate runs on files of the project's, and so is not for a pasted URL.
pub fn needs_project(spec: &GateSpec) -> bool {
    spec.set_up_help.is_some()
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Choice {
    /// What the command line names, or else the project's first.
    Given,
    Named(String),
    Pasted {
        url: String,
        headers: Vec<String>,
    },
}

/// What a run on one server is set up from.
pub struct RunInputs {
    pub args: TargetArgs,
    pub project: Option<Project>,
    pub tools: ToolArgs,
    pub is_pasted: bool,
}

impl WebApp {
    pub(super) fn run_inputs(&self, choice: &Choice) -> Result<RunInputs, CommandError> {
        let (given, project) = (&self.args.target, self.project()?);
        // The rest of the command line, its headers above all, is meant for the server that it names.
        let common = TargetArgs {
            profile: given.profile.clone(),
            timeout: given.timeout,
            limits: given.limits.clone(),
            trace: given.trace,
            ..TargetArgs::default()
        };
        let (args, project) = match choice {
            Choice::Given => (given.clone(), project),
            Choice::Named(name) => {
                let (server, config) = (Some(name.clone()), given.config.clone());
                (TargetArgs { server, config, ..common }, project)
            }
            Choice::Pasted { url, headers } => {
                if !url.contains("://") {
                    return Err(CommandError::usage(
                        "a URL starts with http:// or https://\nA stdio server comes from the command line or from mcpassay.yaml.",
                    ));
                }
                let (url, headers) = (Some(url.clone()), headers.clone());
                (TargetArgs { url, headers, ..common }, project.as_ref().map(restrictions_of))
            }
        };
        let (mut tools, is_pasted) =
            (self.args.tools.clone(), matches!(choice, Choice::Pasted { .. }));
        // Leave to write was given for the user's own servers.
        tools.allow_tool.retain(|_| !is_pasted);
        Ok(RunInputs { args, project, tools, is_pasted })
    }

    /// A run with no gates yet. `command` is how the command line that repeats a finding begins.
    pub(super) fn setup(
        &self,
        run_inputs: &RunInputs,
        command: &str,
    ) -> Result<Setup, CommandError> {
        let project = run_inputs.project.as_ref();
        let mut setup = Setup::new(
            command,
            &[],
            project,
            &run_inputs.args,
            &run_inputs.tools,
            &self.args.rules,
        )?;
        // What the user clicks in the page is as good as typed.
        setup.calls_come_from_command_line();
        if run_inputs.is_pasted {
            // The environment's OAuth client is the user's too. A login of this very URL's still counts.
            setup.oauth = Some(Settings::default());
        }
        // The user may have passed a model's key on to the server. Resolving a model has it masked.
        let whole = self.project()?;
        for name in self.model_names(whole.as_ref()) {
            drop(self.model(&name, whole.as_ref(), &setup));
        }
        Ok(setup)
    }

    /// The URL of a server that we start, whose port only one job can have.
    pub(super) fn holds(&self, choice: &Choice) -> Result<Option<String>, CommandError> {
        let RunInputs { args, project, .. } = self.run_inputs(choice)?;
        let has_mocks = project.as_ref().is_some_and(|it| it.mocks.mocks.iter().next().is_some());
        Ok(match target::resolve(&args, project.as_ref())?.target {
            // A mock may have a fixed port too.
            target if has_mocks && target.launch().is_some() => Some("mocks".to_owned()),
            Target::Http { endpoint, launch: Some(_) } => Some(endpoint.url.into()),
            _ => None,
        })
    }

    fn has_given(&self, project: Option<&Project>) -> bool {
        let TargetArgs { url, command, server, from, .. } = &self.args.target;
        url.is_some()
            || !command.is_empty()
            || server.is_some()
            || from.is_some()
            || project.is_some_and(|project| !project.server_names().is_empty())
    }

    pub(super) fn check_target(&self) -> Result<(), CommandError> {
        let project = self.project()?;
        setup::profile(&self.args.target, project.as_ref())?;
        setup::limits(&self.args.target, project.as_ref())?;
        setup::selection(&self.args.rules, project.as_ref())?;
        if self.has_given(project.as_ref()) {
            target::resolve(&self.args.target, project.as_ref())?;
        }
        Ok(())
    }

    fn model_names(&self, project: Option<&Project>) -> Vec<String> {
        let own = project.into_iter().flat_map(|it| &it.eval.models).map(|(name, _)| name);
        let others = own.filter(|name| !self.args.models.contains(name));
        self.args.models.iter().chain(others).cloned().collect()
    }

    /// The page may not spell out a model, and so choose where the user's money goes.
    pub(super) fn model(
        &self,
        name: &String,
        project: Option<&Project>,
        setup: &Setup,
    ) -> Result<Model, CommandError> {
        if !self.model_names(project).contains(name) {
            return Err(CommandError::usage(format!(
                "no model {} is configured",
                text::quote(name)
            )));
        }
        models::resolve(Some(name), self.base_url(name), project, setup)
    }

    pub(super) fn base_url(&self, model: &String) -> Option<&Url> {
        self.args.base_url.as_ref().filter(|_| self.args.models.first() == Some(model))
    }

    /// What there is to choose from. Of servers and models it gives only the names.
    pub(super) fn overview(&self) -> Value {
        let project = self.project();
        let problem = project.as_ref().err().map(|problem| &problem.message);
        let (args, project) = (&self.args.target, project.as_ref().ok().and_then(Option::as_ref));
        let given = target::resolve(args, project).ok().map(|entry| {
            let redactor = setup::redactor(&entry, args, project);
            let described = setup::describe(&entry.target, &redactor);
            let name = if entry.name.is_empty() { &described } else { &entry.name };
            text::shorten(&redactor.mask(name), 200).into_owned()
        });
        let mut names = project.map(Project::server_names).unwrap_or_default();
        names.retain(|name| args.from.is_some() || Some(*name) != given.as_deref());
        let profile = setup::profile(args, project).unwrap_or_default();
        let specs = mcpassay_gates::specs().into_iter();
        let gates = specs.filter(|it| !it.needs_second_server && profile.may_run(it.id)).map(|spec| {
            json!({"name": spec.id, "purpose": spec.purpose, "is_chosen": profile.gates.contains(&spec.id), "needs_project": needs_project(spec)})
        });
        json!({
            "problem": problem,
            "given": given,
            "servers": names,
            "models": self.model_names(project),
            "hosts": Profile::names(),
            "gates": gates.collect::<Value>(),
        })
    }
}

/// What of a project holds a run back or masks it, with none of its tokens, examples or files.
fn restrictions_of(project: &Project) -> Project {
    let mut bare = Project::default();
    bare.deny_tools.clone_from(&project.deny_tools);
    bare.rules.clone_from(&project.rules);
    bare.variables.clone_from(&project.variables);
    bare.profile.clone_from(&project.profile);
    bare.limits = project.limits;
    bare
}
