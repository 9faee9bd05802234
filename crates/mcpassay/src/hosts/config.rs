//! Recognising a host's file by its content and its place.

use std::path::{Path, PathBuf};

use mcpassay_config::{FileError, Node, parse_json, parse_toml, read_text};

use super::User;
use crate::project::entry::folder_of;

/// `~/.claude.json` also holds history, and grows to many megabytes.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// Folders that hosts keep at the top of a workspace.
const HOST_FOLDERS: [&str; 7] =
    [".vscode", ".cursor", ".gemini", ".codex", ".zed", ".opencode", ".devcontainer"];
/// Folders in the home folder, besides those, whose files serve every workspace.
const USER_FOLDERS: [&str; 5] = [".codeium", ".copilot", ".config", "Library", "AppData"];
const GEMINI_SETTINGS: [&str; 6] =
    ["selectedAuthType", "contextFileName", "general", "security", "ui", "coreTools"];
const GEMINI_FIELDS: [&str; 4] = ["httpUrl", "trust", "includeTools", "excludeTools"];

/// How a host writes variables. All else is read the same way for every host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// No variables: Claude Desktop, Codex and Zed.
    Literal,
    /// `${…}`: Claude Code, Copilot, Cursor, VS Code and Windsurf.
    Braces,
    /// `$NAME` and `%NAME%` as well.
    Gemini,
    /// `{env:NAME}` and `{file:path}`.
    OpenCode,
    /// `mcpServers` in a file that could be any host's.
    Unknown,
}

pub(super) struct Config {
    pub root: Node,
    pub folder: PathBuf,
    /// None for a user's own file, which belongs to no workspace.
    pub workspace: Option<PathBuf>,
}

impl Config {
    pub fn read(path: &Path, user: &User) -> Result<Self, FileError> {
        let text = read_text(path, MAX_FILE_BYTES)?;
        let root = if is_json(path, &text) { parse_json(path, &text) } else { toml(path, &text) }?;
        let folder = folder_of(path);
        let in_home = user.home().and_then(|home| folder.strip_prefix(home).ok());
        let is_users = path.ends_with(".claude.json")
            || in_home.is_some_and(|within| {
                HOST_FOLDERS.iter().any(|name| within == Path::new(name))
                    || USER_FOLDERS.iter().any(|name| within.starts_with(name))
            });
        let is_in_host_folder = HOST_FOLDERS.iter().any(|name| folder.ends_with(name));
        let workspace = match folder.parent() {
            _ if is_users => None,
            Some(parent) if is_in_host_folder => Some(parent.to_owned()),
            _ => Some(folder.clone()),
        };
        Ok(Self { root, folder, workspace })
    }

    /// The dialect of an entry under `mcpServers`, a key that most hosts share.
    pub fn shared_dialect(&self, entry: &Node) -> Dialect {
        let file = self.root.path().file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let has_any = |node: &Node, keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
        match file {
            "claude_desktop_config.json" => Dialect::Literal,
            ".mcp.json" | ".claude.json" | "mcp-config.json" | "mcp_config.json" => Dialect::Braces,
            _ if self.folder.ends_with(".cursor") => Dialect::Braces,
            _ if self.folder.ends_with(".gemini")
                || has_any(&self.root, &GEMINI_SETTINGS)
                || has_any(entry, &GEMINI_FIELDS) =>
            {
                Dialect::Gemini
            }
            _ => Dialect::Unknown,
        }
    }
}

fn is_json(path: &Path, text: &str) -> bool {
    let start = text.trim_start();
    let is_named_json = path.extension().is_some_and(|end| end == "json" || end == "jsonc");
    start.starts_with(['{', '/', '"']) || is_named_json && !text.contains("mcp_servers")
}

fn toml(path: &Path, text: &str) -> Result<Node, FileError> {
    parse_toml(path, text).map_err(|error| match path.extension().and_then(|end| end.to_str()) {
        Some("toml") => error,
        _ if text.contains("mcp_servers") => error,
        _ => FileError::new(path, "this is neither JSON nor TOML, so it is not a host's config")
            .help("for a project file of mcpassay, use --config"),
    })
}
