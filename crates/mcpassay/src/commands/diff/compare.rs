//! `diff`, against a running server or a second file.

use std::path::{Path, PathBuf};

use clap::{Arg, Args};
use mcpassay_engine::surface::SavedSurface;
use mcpassay_engine::{RevisionChoice, shell_word};
use mcpassay_gates::diff::{DiffGate, diff_saved};
use mcpassay_model::GateId;

use super::{project_snapshot, read_baseline};
use crate::cli::args::GateArgs;
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult};
use crate::commands::{gates, report};
use crate::project::Project;

#[derive(Args)]
#[command(mut_args = url_or_file)]
pub struct DiffArgs {
    /// A snapshot, or a JSON array of tools [default: the project's `snapshot`]
    #[arg(value_name = "OLD")]
    old: Option<PathBuf>,

    #[command(flatten)]
    gate: GateArgs,
}

/// Here the target's URL may be a file too. `mut_arg` would move it behind the command.
fn url_or_file(arg: Arg) -> Arg {
    match arg.get_id().as_str() {
        "url" => arg
            .value_name("NEW")
            .help_heading(None::<&str>)
            .help("A second file, or the server's http:// or https:// URL [default: the target]"),
        _ => arg,
    }
}

pub async fn run(DiffArgs { mut old, mut gate }: DiffArgs, console: Console) -> ExitResult {
    let is_url = |word: &str| word.contains("://");
    if let Some(url) = old.take_if(|old| old.to_str().is_some_and(is_url)) {
        if gate.target.url.is_some() {
            return Err(CommandError::usage(
                "OLD must be a file. Save it with `mcpassay snapshot`, or compare two running servers with `mcpassay canary`",
            ));
        }
        gate.target.url = url.to_str().map(str::to_owned);
    }
    let project = setup::project(&gate.target)?;
    let baseline = match &old {
        Some(path) => read_baseline(path)?,
        None => project_snapshot(project.as_ref())?.ok_or_else(|| {
            CommandError::usage(
                "no snapshot to compare with\nName its file, or put `snapshot: FILE` in mcpassay.yaml:\n  mcpassay diff mcp-snapshot.json -- node server.js",
            )
        })?,
    };
    let command = format!("diff {}", file_word(&baseline.name));
    if let Some(new) = gate.target.url.take_if(|new| !is_url(new)) {
        return two_files(&command, &baseline, &new, &gate, project.as_ref(), console);
    }
    let GateArgs { target, tools, rules, report } = &gate;
    let mut setup = Setup::new(&command, &[GateId::DIFF], project.as_ref(), target, tools, rules)?;
    if let Some(RevisionChoice::Only(revision)) = target.revision {
        setup.plan.invocation.gate_flags.push(format!("--revision {revision}"));
    }
    setup.plan.gate_mut::<DiffGate>().baseline = Some(baseline);
    gates::run_and_report(setup, report, console).await
}

fn two_files(
    command: &str,
    old: &SavedSurface,
    file: &str,
    args: &GateArgs,
    project: Option<&Project>,
    console: Console,
) -> ExitResult {
    let target = &args.target;
    if !target.command.is_empty() || target.server.is_some() || target.from.is_some() {
        return Err(CommandError::usage("give either a second file or a server, but not both"));
    }
    let new = read_baseline(Path::new(file))?.surface;
    let setup = Setup::for_file(command, GateId::DIFF, project, args, file, file_word(file))?;
    report::check_outputs(&args.report)?;
    let record = setup.check_file(|setup| diff_saved(old, &new, &setup.plan, &setup.limits));
    report::publish(&record, &args.report, console)
}

/// A file's name as a word that cannot be taken for a flag.
fn file_word(file: &str) -> String {
    shell_word(&if file.starts_with('-') { format!("./{file}") } else { file.to_owned() })
}
