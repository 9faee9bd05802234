//! `snapshot`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use mcpassay_config::OverwritePolicy;
use mcpassay_gates::diff::section::DiffSection;
use mcpassay_model::{GateId, RunRecord, Surface, text};
use mcpassay_report::terminal;

use super::nearby;
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult, exit};
use crate::saved_tools;

const MAX_NAMED: usize = 20;

#[derive(Args)]
pub struct SnapshotArgs {
    /// Where to save it, or - for standard output [default: the project's `snapshot`, or else standard output]
    #[arg(long, value_name = "FILE", help_heading = "Snapshot")]
    save: Option<PathBuf>,

    /// Also call each tool that may be called, and record the shape of its results
    #[arg(long, help_heading = "Snapshot")]
    shapes: bool,

    /// Leave out the list of resources, for a server whose resources are its data. Templates are kept
    #[arg(long, help_heading = "Snapshot")]
    no_resources: bool,

    /// Replace the snapshot that is there, keeping its --shapes and --no-resources
    #[arg(long, help_heading = "Snapshot")]
    update: bool,

    /// Replace the file that is there, whatever it holds
    #[arg(long, help_heading = "Snapshot")]
    force: bool,

    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub async fn run(args: &SnapshotArgs, console: Console) -> ExitResult {
    let project = setup::project(&args.target)?;
    let named =
        project.as_ref().and_then(|project| project.section::<DiffSection>().snapshot.as_deref());
    let path = args.save.as_deref().or(named.map(nearby)).filter(|path| *path != Path::new("-"));
    if path.is_none() && args.update {
        return Err(CommandError::usage(
            "--update needs --save FILE, or `snapshot: FILE` in mcpassay.yaml",
        ));
    }
    // Under the smoke gate, the server meets the same client as it will under `diff` and `check`.
    let (target, tools, rules) = (&args.target, &args.tools, &RuleArgs::default());
    let setup = Setup::new("smoke", &[GateId::SMOKE], project.as_ref(), target, tools, rules)?;
    let overwrite = OverwritePolicy { update: args.update, force: args.force };
    let earlier =
        path.map(|path| overwrite.earlier(path, saved_tools::read)).transpose()?.flatten();
    let earlier = earlier.map(|saved| saved.surface);
    let has_none = |it: &Surface| it.knows("resource_templates") && !it.knows("resources");
    let no_resources = args.no_resources || earlier.as_ref().is_some_and(has_none);
    let with_shapes = args.shapes || earlier.as_ref().is_some_and(|it| !it.shapes.is_empty());

    let (surface, record) = setup
        .run(console, async |run| mcpassay_gates::diff::snapshot(run, with_shapes).await)
        .await?;
    let Some(mut surface) = surface.flatten().filter(|_| record.error.is_none()) else {
        // Part of a surface must not be mistaken for all of it.
        console::tell(&terminal::findings(&record.findings, console.stderr_style()));
        match &record.error {
            Some(run_error) => {
                console::tell(&terminal::run_error(run_error, console.stderr_style()))
            }
            None if record.interrupted => {}
            None => console::warn("a list did not arrive whole, so nothing was saved"),
        }
        return Ok(record.exit_code().max(exit::FAILED));
    };
    tell_omissions(&record, console);
    let code = if crate::commands::explore::tell_leaks(&record, console) {
        exit::FAILED
    } else {
        exit::PASSED
    };
    let mut stored = serde_json::to_value(&surface).map_err(CommandError::local)?;
    if let Some(parts) = stored.as_object_mut().filter(|_| no_resources) {
        parts.shift_remove("resources");
        surface.resources.clear();
    }
    let Some(path) = path else { return console::print_json(&stored).map(|()| code) };
    let json = format!("{stored:#}\n");
    mcpassay_config::write_atomically(path, text::printable_json(&json).as_bytes())
        .map_err(CommandError::local)?;
    let file = path.to_string_lossy();
    console::tell(&format!("Saved {} to {}\n", contents(&surface), text::one_line(&file)));
    Ok(code)
}

fn tell_omissions(record: &RunRecord, console: Console) {
    let shown = if console.verbose { usize::MAX } else { MAX_NAMED };
    for untested in record.not_tested.iter().take(shown) {
        let what = if untested.gate == GateId::DIFF { "no shape for" } else { "left out" };
        let detail = untested.detail.as_ref().map(|detail| format!(" ({detail})"));
        let (subject, reason, detail) =
            (&untested.subject, &untested.reason, detail.unwrap_or_default());
        console::warn(&text::one_line(&format!("{what} {subject}: {reason}{detail}")));
    }
    if let more @ 1.. = record.not_tested.len().saturating_sub(shown) {
        console::warn(&format!("and {} more, shown with -v", text::thousands(more)));
    }
    let helps: BTreeSet<_> = record.not_tested.iter().map(|it| &it.help).collect();
    helps.into_iter().for_each(|help| console::complain("help", anstyle::AnsiColor::Cyan, help));
}

fn contents(surface: &Surface) -> String {
    let counts = [
        (surface.tools.len(), "tool"),
        (surface.prompts.len(), "prompt"),
        (surface.resources.len(), "resource"),
        (surface.resource_templates.len(), "template"),
        (surface.shapes.len(), "result shape"),
    ];
    let counts = counts.into_iter().filter(|(number, noun)| *number > 0 || *noun == "tool");
    counts.map(|(number, noun)| text::count(number, noun)).collect::<Vec<_>>().join(", ")
}
