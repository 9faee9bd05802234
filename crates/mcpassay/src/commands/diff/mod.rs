//! `snapshot` and `diff`.

mod compare;
mod snapshot;

use std::path::Path;

use clap::Subcommand;
use mcpassay_config::FileError;
use mcpassay_engine::surface::SavedSurface;
use mcpassay_engine::surface::stored::tidy;
use mcpassay_gates::diff::DiffGate;
use mcpassay_gates::diff::section::DiffSection;
use mcpassay_model::GateId;

use crate::cli::console::Console;
use crate::cli::setup::Setup;
use crate::cli::{CommandError, ExitResult};
use crate::project::Project;
use crate::saved_tools;

#[derive(Subcommand)]
pub enum Command {
    /// Save all that a server offers, for `diff` to compare with later
    #[command(
        after_help = "Examples:\n  mcpassay snapshot --save mcp-snapshot.json -- node server.js\n  mcpassay snapshot --shapes --update"
    )]
    Snapshot(snapshot::SnapshotArgs),

    /// Say what has changed since a snapshot, whom that breaks, and which version bump is due
    #[command(
        after_help = "Examples:\n  mcpassay diff mcp-snapshot.json -- node server.js\n  mcpassay diff mcp-snapshot.json https://staging.example.com/mcp\n  mcpassay diff old.json new.json --format markdown"
    )]
    Diff(compare::DiffArgs),
}

pub async fn run(command: Command, console: Console) -> ExitResult {
    match command {
        Command::Snapshot(args) => snapshot::run(&args, console).await,
        Command::Diff(args) => compare::run(args, console).await,
    }
}

/// Adds this gate to `check`, if the project names a snapshot.
pub fn join_check(setup: &mut Setup, project: Option<&Project>) -> Result<(), CommandError> {
    if let Some(baseline) = project_snapshot(project)? {
        setup.plan.gates.push(GateId::DIFF);
        setup.plan.gate_mut::<DiffGate>().baseline = Some(baseline);
    }
    Ok(())
}

/// The snapshot that the project names, if it names one.
pub fn project_snapshot(project: Option<&Project>) -> Result<Option<SavedSurface>, CommandError> {
    let Some(path) =
        project.and_then(|project| project.section::<DiffSection>().snapshot.as_deref())
    else {
        return Ok(None);
    };
    let path = nearby(path);
    if path.symlink_metadata().is_err() {
        let error =
            FileError::new(path, "the project names this snapshot, but there is no such file");
        return Err(error.help("save it with `mcpassay snapshot`").into());
    }
    read_baseline(path).map(Some)
}

/// Reads a snapshot, or any other form of a list of tools.
pub fn read_baseline(path: &Path) -> Result<SavedSurface, CommandError> {
    let saved = saved_tools::read(path)?;
    if saved.is_partial {
        let error =
            FileError::new(path, "the list has a nextCursor, so it is only part of the tools");
        return Err(error.help("`mcpassay snapshot` saves every page").into());
    }
    let tools = &saved.surface.tools;
    // A snapshot keeps whatever its server listed. Any other such file is most likely the wrong one.
    if !saved.surface.knows("capabilities")
        && let Some(at) = tools.iter().position(|tool| !tool["name"].is_string())
    {
        let error = FileError::new(path, format!("tool number {} has no name", at + 1));
        return Err(error.help("each tool is an object with a name and an inputSchema").into());
    }
    Ok(SavedSurface { name: path.to_string_lossy().into_owned(), surface: tidy(saved.surface) })
}

/// The path from the current folder, if it lies within it.
fn nearby(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}
