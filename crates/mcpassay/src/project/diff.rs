//! The `snapshot` key of the project file.

use std::path::PathBuf;

use serde_json::Value;

use super::schema::text;
use super::sections::{Loading, Section};
use crate::files::{FileError, Node};

pub(super) const SECTIONS: &[Section] = &[Section { key: "snapshot", read, schema }];

#[derive(Clone, Debug, Default)]
pub struct DiffSection {
    /// It need not exist yet.
    pub snapshot: Option<PathBuf>,
}

fn read(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let help = "name the file that `mcpassay snapshot` saves, as in `snapshot: mcp-snapshot.json`";
    let file = vars.text(node).map_err(|error| match node.scalar() {
        Some(_) => error,
        None => error.help(help),
    })?;
    if file.is_empty() {
        return Err(node.error("the snapshot's file has no name").help(help));
    }
    project.diff.snapshot = Some(project.folder().join(file));
    Ok(())
}

fn schema() -> Value {
    text("The file that `snapshot` saves, and that `check` and `diff` compare the server with.")
}
