//! `lint`, on a running server or on a saved list of tools.

use std::path::Path;
use std::time::{Instant, SystemTime};

use mcpassay_gates::{lint_saved, shell_word};
use mcpassay_model::Gate;

use super::{gates, report};
use crate::cli::Ended;
use crate::cli::args::TargetArgs;
use crate::cli::console::{self, Console};
use crate::cli::lint::{CheckArgs, LintCommandArgs};
use crate::cli::setup::{self, Setup};
use crate::saved_tools;

pub async fn run(args: &LintCommandArgs, console: Console) -> Ended {
    match &args.snapshot {
        Some(path) => saved(path, &args.check, console),
        None => gates::run_with_lint("lint", &[Gate::Lint], &args.check, console).await,
    }
}

fn saved(path: &Path, CheckArgs { gate: args, lint }: &CheckArgs, console: Console) -> Ended {
    let (started_at, began) = (SystemTime::now(), Instant::now());
    let project = setup::project(&args.target)?;
    // The file stands where a command would. Nothing is started.
    let file = path.to_string_lossy().into_owned();
    let target = TargetArgs { command: vec![file.clone()], ..args.target.clone() };
    let mut setup =
        Setup::new("lint", &[Gate::Lint], project.as_ref(), &target, &args.tools, &args.rules)?;
    lint.apply(&mut setup.plan, project.as_ref(), &args.target, None)?;
    let words = &mut setup.plan.invocation.target;
    words.truncate(words.len().saturating_sub(["--", "FILE"].len()));
    words.push(format!("--snapshot {}", shell_word(&file)));
    report::check_outputs(&args.report)?;

    let saved = saved_tools::read(path)?;
    if saved.is_partial {
        console::warn("the saved list has a nextCursor, so it is only part of the server's tools");
    }
    let mut record = lint_saved(saved.surface, &setup.plan, &setup.limits);
    record.started_at = humantime::format_rfc3339_seconds(started_at).to_string();
    record.duration_ms = began.elapsed().as_millis() as u64;
    (record.server.target, record.server.file) = (file.clone(), Some(file));
    setup.redactor.mask_record(&mut record);
    report::publish(&record, &args.report, console)
}
