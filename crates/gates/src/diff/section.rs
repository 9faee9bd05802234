//! The `snapshot` key of the project file.

use std::path::PathBuf;

use mcpassay_config::parser;
use mcpassay_config::parsers::folder_of;
use mcpassay_config::schema::{string, with};
use serde_json::json;

const ABOUT: &str =
    "The file that `snapshot` saves, and that `check` and `diff` compare the server with.";

#[derive(Clone, Debug, Default)]
pub struct DiffSection {
    /// It need not exist yet.
    pub snapshot: Option<PathBuf>,
}

parser!(pub Snapshot -> DiffSection, with(string(), json!({"description": ABOUT})), |node, vars| {
    let help = "name the file that `mcpassay snapshot` saves, as in `snapshot: mcp-snapshot.json`";
    node.text().map_err(|error| error.help(help))?;
    match vars.text(node)? {
        file if file.is_empty() => Err(node.error("the snapshot's file has no name").help(help)),
        file => Ok(DiffSection { snapshot: Some(folder_of(node.path()).join(file)) }),
    }
});
