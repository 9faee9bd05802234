//! `lint`, on a running server or on a saved list of tools.

use std::path::Path;

use mcpassay_engine::shell_word;
use mcpassay_gates::lint::lint_saved;
use mcpassay_model::GateId;

use super::{gates, report};
use crate::cli::ExitResult;
use crate::cli::console::{self, Console};
use crate::cli::lint::LintCommandArgs;
use crate::cli::setup::{self, Setup};
use crate::saved_tools;

pub async fn run(args: &LintCommandArgs, console: Console) -> ExitResult {
    match &args.snapshot {
        Some(path) => saved(path, args, console),
        None => live(args, console).await,
    }
}

async fn live(
    LintCommandArgs { gate: args, lint, .. }: &LintCommandArgs,
    console: Console,
) -> ExitResult {
    let project = setup::project(&args.target)?;
    let project = project.as_ref();
    let mut setup =
        Setup::new("lint", &[GateId::LINT], project, &args.target, &args.tools, &args.rules)?;
    lint.apply(&mut setup.plan, project, &args.target, Some(&setup.target))?;
    gates::run_and_report(setup, &args.report, console).await
}

fn saved(
    path: &Path,
    LintCommandArgs { gate: args, lint, .. }: &LintCommandArgs,
    console: Console,
) -> ExitResult {
    let project = setup::project(&args.target)?;
    let file = path.to_string_lossy();
    let naming = format!("--snapshot {}", shell_word(&file));
    let mut setup = Setup::for_file("lint", GateId::LINT, project.as_ref(), args, &file, naming)?;
    lint.apply(&mut setup.plan, project.as_ref(), &args.target, None)?;
    report::check_outputs(&args.report)?;

    let saved = saved_tools::read(path)?;
    if saved.is_partial {
        console::warn("the saved list has a nextCursor, so it is only part of the server's tools");
    }
    let record = setup.check_file(|setup| lint_saved(saved.surface, &setup.plan, &setup.limits));
    report::publish(&record, &args.report, console)
}
