//! Reading all that an audit needs, before anything is started.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use mcpassay_engine::shell_word;
use mcpassay_gates::audit::section::{AuditSection, declarations};
use mcpassay_gates::audit::{AuditGate, Source};
use mcpassay_mock::{Address, Answer, Mock, Reply, Route, Selector};
use mcpassay_wire::{List, Target};
use url::Url;

use crate::cli::args::TargetArgs;
use crate::cli::setup::Setup;
use crate::cli::values::web_url;
use crate::cli::{CommandError, console};
use crate::commands::{diff, scenarios};
use crate::project::Project;

const OSV: &str = "https://api.osv.dev";
/// Names a mirror of OSV's API.
const OSV_VARIABLE: &str = "MCPASSAY_OSV_URL";

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Audit")]
pub struct Options {
    /// Compare this published package (.mcpb, .tgz or .whl) with the source
    #[arg(long, value_name = "FILE")]
    pub artifact: Option<PathBuf>,

    /// Run this shell command in a copy of the source, and compare --artifact with what it builds
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<String>,

    /// Look for known advisories in this export of OSV: a zip, a JSON file or a folder
    #[arg(long, value_name = "PATH", conflicts_with = "online")]
    pub advisories: Option<PathBuf>,

    /// Ask OSV's API for known advisories, which tells it the names of the dependencies
    #[arg(long)]
    pub online: bool,

    /// Start a mock upstream that answers `{}`, and give the server its URL in this variable
    #[arg(long, value_name = "NAME")]
    pub upstream_env: Option<String>,

    /// Fail below this level of the trust framework
    #[arg(long, value_name = "1-4", value_parser = clap::value_parser!(u8).range(1..=4))]
    pub min_level: Option<u8>,
}

impl Options {
    /// The flags again, for the command that repeats a finding.
    pub(super) fn flags(&self) -> Vec<String> {
        let path =
            |path: &Option<PathBuf>| path.as_ref().map(|it| it.to_string_lossy().into_owned());
        let valued = [
            ("--artifact", path(&self.artifact)),
            ("--build", self.build.clone()),
            ("--advisories", path(&self.advisories)),
            ("--upstream-env", self.upstream_env.clone()),
            ("--min-level", self.min_level.map(|level| level.to_string())),
        ];
        let valued = valued
            .into_iter()
            .filter_map(|(flag, value)| Some(format!("{flag} {}", shell_word(&value?))));
        valued.chain(self.online.then(|| "--online".to_owned())).collect()
    }
}

/// Fills in the gate's settings. `project` is one that the user trusts, and gives the source unless `source` does.
pub fn prepare(
    setup: &mut Setup,
    project: Option<&Project>,
    source: Option<&Path>,
    options: &Options,
) -> Result<(), CommandError> {
    let section =
        project.map(|project| project.section::<AuditSection>().clone()).unwrap_or_default();
    let own =
        project.map(|project| nearby(&section.source.clone().unwrap_or_else(|| project.folder())));
    let artifact = options.artifact.clone().or(section.artifact);
    let build = options.build.clone().or(section.build.filter(|_| artifact.is_some()));
    let export = options.advisories.clone().or(section.advisories.filter(|_| !options.online));
    // Each may be an archive or a folder.
    artifact
        .iter()
        .chain(&export)
        .try_for_each(|it| mcpassay_config::outputs::protect_folder(it, |_| true))?;
    let Some(path) = source.or(own.as_deref()) else {
        let needs = [
            ("--artifact", artifact.is_some()),
            ("--advisories", export.is_some()),
            ("--online", options.online),
            ("--build", build.is_some()),
        ];
        if let Some((flag, _)) = needs.iter().find(|(_, is_given)| *is_given) {
            return Err(CommandError::usage(format!(
                "{flag} needs the source: give its folder as DIR"
            )));
        }
        setup.plan.gate_mut::<AuditGate>().min_level = options.min_level;
        return options.upstream_env.iter().try_for_each(|name| add_mock(setup, name));
    };
    if build.is_some() && (artifact.is_none() || !path.is_dir()) {
        return Err(CommandError::usage(
            "--build needs a source folder as DIR, and the published package as --artifact",
        ));
    }

    let launch = setup.target.launch();
    let words = launch.iter().flat_map(|it| {
        it.args
            .iter()
            .chain([&it.program])
            .map(|word| it.cwd.clone().unwrap_or_default().join(word))
    });
    let mut source = Source::read(path, &words.collect::<Vec<_>>(), artifact.is_some())
        .map_err(CommandError::usage)?;
    if source.tree.files.is_empty() {
        return Err(CommandError::usage(format!(
            "{}: it holds no files, or only ignored ones",
            path.display()
        )));
    }
    mcpassay_config::outputs::protect_folder(path, |inner| {
        !path.is_dir() || source.tree.get(&inner.to_string_lossy().replace('\\', "/")).is_some()
    })?;
    source.prefix = mcpassay_config::repository_path(path)
        .filter(|_| path.is_dir())
        .map(|it| if it.is_empty() { it } else { it + "/" });
    if let Some(export) = export {
        source.match_export(&export).map_err(|problem| {
            CommandError::usage(format!("the advisories cannot be read: {problem}"))
        })?;
    }
    let suite =
        project.map(|project| scenarios::load_for(&[], Some(project), &TargetArgs::default()));
    // Scenarios may need secrets that an audit is not given, and only their coverage is lost.
    let suite =
        suite.and_then(|suite| suite.map_err(|problem| console::warn(&problem.message)).ok());
    let scenarios = suite.filter(|suite| !suite.scenarios.is_empty()).map(|suite| {
        let called = suite.scenarios.iter().flat_map(|scenario| scenario.names(List::Tools));
        (suite.scenarios.len(), called.map(str::to_owned).collect())
    });
    *setup.plan.gate_mut::<AuditGate>() = AuditGate {
        source: Some(source),
        artifact: artifact
            .map(|path| Source::read(&path, &[], true))
            .transpose()
            .map_err(CommandError::usage)?,
        build,
        online: options.online.then(osv_url).transpose()?,
        permissions: section.permissions,
        no_upstream: section.no_upstream,
        health: section.health,
        min_level: options.min_level.or(section.min_level),
        sign_offs: section.sign_offs,
        snapshot: diff::project_snapshot(project)?,
        scenarios,
        tracer: None,
    };
    options.upstream_env.iter().try_for_each(|name| add_mock(setup, name))
}

/// From the current folder if it lies there, so that reports name no more of the machine than they must.
fn nearby(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path);
    if path.as_os_str().is_empty() { PathBuf::from(".") } else { path.to_owned() }
}

fn osv_url() -> Result<Url, CommandError> {
    let url = web_url(&std::env::var(OSV_VARIABLE).unwrap_or_else(|_| OSV.to_owned()));
    url.ok_or_else(|| {
        CommandError::usage(format!("{OSV_VARIABLE} is not an http:// or https:// URL"))
    })
}

/// Takes what the server declares from the tree's own project file, with no variable filled in.
pub(super) fn declarations_only(setup: &mut Setup) {
    let Some(source) = &setup.plan.gate::<AuditGate>().source else { return };
    let is_project =
        |file: &&mcpassay_source::File| matches!(file.name(), "mcpassay.yaml" | "mcpassay.yml");
    let Some(file) = source.tree.upwards(&source.subject.home).find(is_project) else { return };
    let folder = source.tree.folder.clone().unwrap_or_default().join(file.folder());
    let declared =
        mcpassay_config::parse_yaml(Path::new(&file.path), file.text()).and_then(|root| match root
            .get("audit")
        {
            Some(node) => declarations(&node, &folder, &mut literal),
            None => Ok(AuditSection::default()),
        });
    match declared {
        Ok(declared) => {
            setup.plan.gate_mut::<AuditGate>().permissions = declared.permissions;
            setup.plan.gate_mut::<AuditGate>().no_upstream = declared.no_upstream;
        }
        Err(error) => console::warn(&format!("its declarations are not used either: {error}")),
    }
}

fn literal(node: &mcpassay_config::Node) -> Result<String, mcpassay_config::FileError> {
    let text = node.text()?;
    if text.contains("${") {
        Err(node.error("variables are filled in only with --config"))
    } else {
        Ok(text.to_owned())
    }
}

fn add_mock(setup: &mut Setup, variable: &str) -> Result<(), CommandError> {
    let (Target::Stdio(launch) | Target::Http { launch: Some(launch), .. }) = &mut setup.target
    else {
        return Err(CommandError::usage(
            "--upstream-env needs the command that starts the server, after --",
        ));
    };
    if !mcpassay_config::is_variable_name(variable) {
        return Err(CommandError::usage(
            "--upstream-env takes the name of a variable, such as API_URL",
        ));
    }
    let answer = Answer::json(http::StatusCode::OK, &serde_json::json!({}));
    let route = Route {
        selector: Selector::default(),
        replies: vec![Reply { delay: Duration::ZERO, answer }],
    };
    let mock = Address::new(None).map(|address| Mock::new(variable, address, vec![route], None));
    let mock = mock.and_then(|mock| mock.start().map(|()| mock));
    let mock = mock.map_err(|error| {
        CommandError::local(format!("the mock upstream cannot listen: {error}"))
    })?;
    launch.env.push((variable.to_owned(), mock.url()));
    setup.plan.mocks = setup.plan.mocks.iter().cloned().chain([mock]).collect();
    Ok(())
}
