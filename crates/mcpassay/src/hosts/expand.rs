//! The hosts' variables.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use mcpassay_config::{FileError, Node, closing_brace, is_variable_name, read_text};
use mcpassay_model::text::{one_line, quote};

use super::User;
use super::choice::Candidate;
use super::config::{Config, Dialect};

const MAX_SECRET_FILE_BYTES: u64 = 1 << 20;
/// Defaults within defaults, as in `${A:-${B:-c}}`.
const MAX_DEPTH: usize = 16;
/// The name under which a value is reported when it is a secret whatever its own name.
pub(super) const SECRET: &str = "secret";

pub(super) struct Expander<'a> {
    pub user: &'a User<'a>,
    config: &'a Config,
    chosen: &'a Candidate,
    /// Whether the values being read are those of `env`.
    pub in_env: bool,
    depth: usize,
    pub unset: Vec<String>,
    pub used: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

impl<'a> Expander<'a> {
    pub fn new(config: &'a Config, chosen: &'a Candidate, user: &'a User) -> Self {
        let (unset, used, warnings) = Default::default();
        Self { user, config, chosen, in_env: false, depth: 0, unset, used, warnings }
    }

    /// The folder that the entry belongs to, if it belongs to one.
    pub fn own_workspace(&self) -> Option<&'a Path> {
        let project = self.chosen.project.as_deref().filter(|project| project.is_dir());
        project.or(self.config.workspace.as_deref())
    }

    fn workspace(&self) -> &'a Path {
        self.own_workspace().unwrap_or(self.user.current)
    }

    pub fn warn(&mut self, warning: &str) {
        let warning = format!("server {}: {warning}", quote(&self.chosen.name));
        let warning = one_line(&warning).into_owned();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn record(&mut self, name: &str, value: &str) {
        let variable = (name.to_owned(), value.to_owned());
        if !self.used.contains(&variable) {
            self.used.push(variable);
        }
    }

    pub fn variable(&mut self, name: &str) -> Option<String> {
        self.user.environment.get(name).inspect(|value| self.record(name, value))
    }

    pub fn text(&mut self, node: &Node) -> Result<String, FileError> {
        self.expand(node, node.text()?)
    }

    /// A path, which starts at the workspace unless it is absolute or starts with `~`.
    pub fn path(&mut self, node: &Node) -> Result<PathBuf, FileError> {
        let path = self.text(node)?;
        Ok(self.locate(self.workspace(), &path))
    }

    fn locate(&self, base: &Path, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), self.user.home()) {
            (Ok(within), Some(home)) => Path::new(&home).join(within),
            _ => base.join(path),
        }
    }

    pub fn expand(&mut self, node: &Node, text: &str) -> Result<String, FileError> {
        if self.chosen.dialect == Dialect::Literal {
            if text.contains("${") {
                self.warn("this host has no variables, so `${…}` is passed on as it is written");
            }
            return Ok(text.to_owned());
        }
        let mut expanded = String::new();
        let mut rest = text;
        while let Some(at) = rest.find(['$', '{', '%']) {
            expanded.push_str(&rest[..at]);
            rest = &rest[at..];
            let (length, value) = self.reference(node, rest)?;
            expanded.push_str(value.as_deref().unwrap_or(&rest[..length]));
            rest = &rest[length..];
        }
        Ok(expanded + rest)
    }

    /// The length of what `text` starts with, and its value unless it stays as it is written.
    fn reference(&mut self, node: &Node, text: &str) -> Result<(usize, Option<String>), FileError> {
        let dialect = self.chosen.dialect;
        let opening = match dialect {
            Dialect::OpenCode if text.starts_with("{env:") || text.starts_with("{file:") => 1,
            Dialect::OpenCode => return Ok((1, None)),
            _ if text.starts_with("${") => 2,
            Dialect::Gemini | Dialect::Unknown => return Ok(self.unbraced(node, text)),
            _ => return Ok((1, None)),
        };
        match closing_brace(&text[opening..]) {
            Some(end) => Ok((opening + end + 1, self.braced(node, &text[opening..][..end])?)),
            None => Ok((text.len(), None)),
        }
    }

    /// Gemini CLI's `$NAME` and `%NAME%`.
    fn unbraced(&mut self, node: &Node, text: &str) -> (usize, Option<String>) {
        let is_gemini = self.chosen.dialect == Dialect::Gemini;
        // In an unknown host's file, an argument with spaces is likely a script for `sh -c`.
        let is_script = node.name().ends_with("args") && node.text().is_ok_and(|t| t.contains(' '));
        let (sign, after) = text.split_at(1);
        let name = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
        let name = name.unwrap_or_default();
        if !name.starts_with(|c: char| !c.is_ascii_digit()) || is_script && !is_gemini {
            return (1, None);
        }
        match sign {
            // Two characters between percent signs are percent-encoding.
            "%" if name.len() > 2 && after[name.len()..].starts_with('%') => {
                (name.len() + 2, self.variable(name))
            }
            "$" => {
                // A lower-case name may be the end of a password, which no warning should quote.
                let is_conventional = !name.contains(|c: char| c.is_ascii_lowercase());
                let shown = if is_conventional { name } else { "a variable after a `$`" };
                let value = match self.variable(name) {
                    None if is_gemini || is_conventional && node.scalar() == Some(text) => {
                        self.missing(shown, is_gemini && self.in_env)
                    }
                    value => value,
                };
                (name.len() + 1, value)
            }
            _ => (1, None),
        }
    }

    fn braced(&mut self, node: &Node, inside: &str) -> Result<Option<String>, FileError> {
        let workspace = self.workspace();
        let shown = |path: &Path| Some(path.to_string_lossy().into_owned());
        let (kind, name) = inside.split_once(':').unwrap_or((inside, ""));
        Ok(match kind {
            "workspaceFolder" | "workspaceRoot" | "extensionPath" => shown(workspace),
            "workspaceFolderBasename" => workspace.file_name().map(Path::new).and_then(shown),
            "userHome" => self.user.home().or_else(|| self.missing("HOME", false)),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR.to_string()),
            "CLAUDE_PROJECT_DIR" | "CLAUDE_PLUGIN_ROOT" => {
                self.variable(kind).or_else(|| shown(workspace))
            }
            "input" => Some(self.input(node, name)?),
            "file" if !name.is_empty() => {
                let file = self.locate(&self.config.folder, name);
                let content = read_text(&file, MAX_SECRET_FILE_BYTES).map_err(named_by(node))?;
                self.record(SECRET, content.trim());
                Some(content.trim().to_owned())
            }
            "env" if !name.is_empty() => self.environment(node, name, true)?,
            "command" | "config" => {
                self.warn(&format!("only the editor knows ${{{inside}}}, so it stays as written"));
                None
            }
            _ => {
                let unset_is_empty = self.chosen.dialect == Dialect::Gemini && self.in_env;
                self.environment(node, inside, unset_is_empty)?
            }
        })
    }

    /// `NAME` or `NAME:-default`.
    fn environment(
        &mut self,
        node: &Node,
        inside: &str,
        unset_is_empty: bool,
    ) -> Result<Option<String>, FileError> {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(n, d)| (n, Some(d)));
        if !is_variable_name(name) {
            return Ok(None);
        }
        match (self.variable(name), default) {
            (Some(value), _) if default.is_none() || !value.is_empty() => Ok(Some(value)),
            (_, None) => Ok(self.missing(name, unset_is_empty)),
            (_, Some(default)) => {
                let value = self.default(node, default)?;
                self.record(name, &value);
                Ok(Some(value))
            }
        }
    }

    fn default(&mut self, node: &Node, default: &str) -> Result<String, FileError> {
        if self.depth >= MAX_DEPTH {
            return Err(node.error(format!("defaults are nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let value = self.expand(node, default);
        self.depth -= 1;
        value
    }

    fn missing(&mut self, name: &str, is_empty: bool) -> Option<String> {
        let outcome = if is_empty { "it is empty" } else { "it stays as written" };
        self.warn(&format!("{name} is not set, so {outcome}; set it or pass it with --env"));
        self.unset.push(name.to_owned());
        is_empty.then(String::new)
    }

    /// What VS Code would ask the user for.
    fn input(&mut self, node: &Node, id: &str) -> Result<String, FileError> {
        let lists = ["inputs", "mcp.inputs"].into_iter().filter_map(|k| self.chosen.holder.get(k));
        let input = lists
            .flat_map(|list| list.items().unwrap_or_default())
            .find(|input| input.get("id").is_some_and(|own| own.scalar() == Some(id)));
        let field = |key| Some(input.as_ref()?.get(key)?.scalar()?.to_owned());
        let name = upper_snake(id);
        let is_command = field("type").as_deref() == Some("command");
        if is_command {
            self.warn(&format!("the command of the input {} is not run", quote(id)));
        }
        let environment = &self.user.environment;
        let value = match (environment.get(id).or_else(|| environment.get(&name)), field("default"))
        {
            (Some(value), _) => value,
            (None, Some(default)) => default,
            (None, None) => {
                let why = if is_command { ", and its command is not run" } else { "" };
                let error = node.error(format!("the input {} has no value{why}", quote(id)));
                return Err(error.help(format!("pass --env {name}=VALUE, or set {name}")));
            }
        };
        let is_password = field("password").as_deref() == Some("true");
        self.record(if is_password { SECRET } else { &name }, &value);
        Ok(value)
    }
}

/// Adds to an error in another file the place that led to it.
pub(super) fn named_by(node: &Node) -> impl FnOnce(FileError) -> FileError {
    move |error| {
        let (line, column) = node.position();
        error.help(format!("this file is named at {}:{line}:{column}", node.path().display()))
    }
}

/// `api-key` and `apiKey` give `API_KEY`.
fn upper_snake(id: &str) -> String {
    let mut name = String::new();
    let mut after_lower = false;
    for c in id.chars() {
        if after_lower && c.is_uppercase() {
            name.push('_');
        }
        after_lower = c.is_lowercase();
        name.push(if c.is_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
    }
    name
}
