//! `audit`: the readiness checklist.

mod prepare;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use mcpassay_engine::shell_word;
use mcpassay_gates::audit::AuditGate;
use mcpassay_model::{GateId, text};

pub use self::prepare::{Options, prepare};
use super::report;
use crate::cli::args::{GateArgs, RuleArgs, TargetArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::trace::Tracer;
use crate::cli::{CommandError, ExitResult};
use crate::project::Project;

#[derive(Subcommand)]
pub enum Command {
    /// Answer the 15-item production checklist, from the source and the running server
    #[command(
        after_help = "Examples:\n  mcpassay audit . -- node server.js\n  mcpassay audit orders-1.2.0.tgz --online\n  mcpassay audit --config mcpassay.yaml --output markdown=audit.md\n\nThe tree may be a stranger's, so a project file's commands, variables and sign-offs are used only with --config or --server."
    )]
    Audit(Box<AuditArgs>),
}

#[derive(Args)]
pub struct AuditArgs {
    /// The source folder, or an .mcpb bundle, npm tarball or wheel [default with no server: .]
    #[arg(value_name = "DIR")]
    source: Option<PathBuf>,

    /// Write a CycloneDX bill of materials to this file
    #[arg(long, value_name = "FILE", help_heading = "Audit")]
    sbom: Option<PathBuf>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    gate: GateArgs,
}

pub async fn run(Command::Audit(args): Command, console: Console) -> ExitResult {
    let AuditArgs {
        mut source,
        sbom,
        options,
        gate: GateArgs { mut target, tools, rules, report },
    } = *args;
    if target.url.is_none()
        && source.as_ref().is_some_and(|it| it.to_string_lossy().contains("://"))
    {
        target.url = source.take().map(|it| it.to_string_lossy().into_owned());
    }
    let project = trusted_project(source.as_deref(), &mut target)?;
    let has_server = target.url.is_some()
        || !target.command.is_empty()
        || target.from.is_some()
        || target.server.is_some()
        || project.as_ref().is_some_and(|it| !it.server_names().is_empty());
    let given = source.clone();
    if project.is_none() && !has_server {
        source.get_or_insert_with(|| PathBuf::from("."));
    }

    // With no server, a command that is never started stands where one would.
    let stand_in = TargetArgs { command: vec!["-".to_owned()], ..target.clone() };
    let mut setup = Setup::new(
        "audit",
        &[GateId::AUDIT],
        project.as_ref(),
        if has_server { &target } else { &stand_in },
        &tools,
        &rules,
    )?;
    // The exit code is the checklist's alone. Faults of the protocol are for `check`.
    let only = if rules.only.is_empty() { vec!["audit-*".to_owned()] } else { rules.only.clone() };
    setup.plan.selection = setup::selection(&RuleArgs { only, ..rules.clone() }, project.as_ref())?;
    let command = given
        .iter()
        .fold("audit".to_owned(), |all, it| format!("{all} {}", shell_word(&it.to_string_lossy())));
    setup.plan.invocation = setup::invocation(&command, &target, &tools, &rules, &setup.redactor);
    setup.plan.invocation.gate_flags.extend(options.flags());
    report::check_outputs(&report)?;
    sbom.as_deref().map(check_sbom_path).transpose()?;

    prepare(&mut setup, project.as_ref(), source.as_deref(), &options)?;
    if project.is_none() {
        prepare::declarations_only(&mut setup);
    }
    if !has_server && options.upstream_env.is_some() {
        return Err(CommandError::usage(
            "--upstream-env needs the command that starts the server, after --",
        ));
    }
    if setup.trace {
        setup.plan.gate_mut::<AuditGate>().tracer =
            Some(std::sync::Arc::new(Tracer::new(setup.redactor.clone(), console.verbose)));
    }
    let source = setup.plan.gate::<AuditGate>().source.as_ref();
    if let Some(path) = &sbom {
        let source = source.ok_or_else(|| {
            CommandError::usage("--sbom needs the source: give its folder as DIR")
        })?;
        mcpassay_config::write_atomically(path, format!("{:#}\n", source.sbom()).as_bytes())?;
    }
    let described = source.map(|it| {
        let (name, version) =
            (it.subject.name().map(str::to_owned), it.subject.version().map(|it| it.value.clone()));
        (name, version, it.label.clone())
    });

    let redactor = setup.redactor.clone();
    let (_, mut record) =
        setup.run(console, async |run| mcpassay_gates::audit::audit(run, has_server).await).await?;
    if let Some((name, version, label)) = described.filter(|_| !has_server) {
        let short =
            |text: String| mcpassay_model::text::shorten(&redactor.mask(&text), 200).into_owned();
        let server = &mut record.server;
        (server.name, server.version) = (name.map(short), version.map(short));
        (server.target, server.transport) = (label, None);
    }
    report::publish(&record, &report, console)
}

/// The file is often kept in the source tree, where a slip would replace a manifest.
fn check_sbom_path(path: &Path) -> Result<(), mcpassay_config::FileError> {
    let is_taken = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
    if is_taken && !mcpassay_config::outputs::content(path).contains("\"bomFormat\"") {
        let error = mcpassay_config::FileError::new(
            path,
            "this file exists, and is not a bill of materials",
        );
        return Err(error.help("give --sbom another path, or delete the file"));
    }
    mcpassay_config::check_writable(path)
}

/// The project, only if the user has asked for it.
fn trusted_project(
    source: Option<&Path>,
    target: &mut TargetArgs,
) -> Result<Option<Project>, CommandError> {
    let nearest = source.filter(|it| it.is_dir()).and_then(Project::find);
    // With `--from`, `--server` names a server of the host's config.
    if target.config.is_some() || target.server.is_some() && target.from.is_none() {
        target.config = target.config.take().or(nearest);
        return setup::project(target);
    }
    let unused = if source.is_some() { nearest } else { Project::find(Path::new(".")) };
    if let Some(path) = unused {
        let path = text::path(&path);
        console::warn(&format!(
            "the servers, mocks, variables and sign-offs of {path} are not used. If you trust that file, name it with --config"
        ));
    }
    Ok(None)
}

/// Adds this gate to `check`, under a profile that names it.
pub fn join_check(setup: &mut Setup, project: Option<&Project>) -> Result<(), CommandError> {
    setup.plan.gates.push(GateId::AUDIT);
    prepare(setup, project, None, &Options::default())
}
