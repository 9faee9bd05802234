//! The `snapshot` key of the project file.

use std::path::PathBuf;

use crate::files::parser;
use crate::files::parsers::folder_of;
use crate::files::schema::string;

#[derive(Clone, Debug, Default)]
pub struct DiffSection {
    /// It need not exist yet.
    pub snapshot: Option<PathBuf>,
}

parser!(pub Snapshot -> DiffSection, string(), |node, vars| {
    let help = "name the file that `mcpassay snapshot` saves, as in `snapshot: mcp-snapshot.json`";
    node.text().map_err(|error| error.help(help))?;
    match vars.text(node)? {
        file if file.is_empty() => Err(node.error("the snapshot's file has no name").help(help)),
        file => Ok(DiffSection { snapshot: Some(folder_of(node.path()).join(file)) }),
    }
});
