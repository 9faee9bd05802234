//! A server as a file describes it, and the parts that the project file and host configs share.

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use mcpassay_config::parsers::{
    env_name, folder_of, header_name, header_value, unsupported, url, working_folder,
};
use mcpassay_config::{FileError, Node, closing_brace};
use mcpassay_model::Revision;
use mcpassay_wire::oauth::Settings;
use mcpassay_wire::{Launch, Target};

#[derive(Clone, Debug, PartialEq)]
pub struct ServerEntry {
    pub name: String,
    pub target: Target,
    pub timeout: Option<Duration>,
    pub revision: Option<Revision>,
    pub ca_cert: Option<PathBuf>,
    pub insecure: bool,
    pub oauth: Settings,
    /// The project's patterns for this server alone.
    pub deny_patterns: Vec<String>,
    /// Tools that the host switches off. These are names, not patterns.
    pub denied_tools: Vec<String>,
    /// If the host lists the tools that it switches on, their names.
    pub enabled_tools: Option<Vec<String>>,
    /// Each is one line, safe to print.
    pub warnings: Vec<String>,
    /// Every variable that was substituted. One that is known to be a secret is named `secret`.
    pub variables: Vec<(String, String)>,
}

impl ServerEntry {
    pub fn new(name: &str, target: Target) -> Self {
        Self {
            name: name.to_owned(),
            target,
            timeout: None,
            revision: None,
            ca_cert: None,
            insecure: false,
            oauth: Settings::default(),
            deny_patterns: Vec::new(),
            denied_tools: Vec::new(),
            enabled_tools: None,
            warnings: Vec::new(),
            variables: Vec::new(),
        }
    }
}

/// Reads `command`, which names a program or holds a whole command line. `expand` fills in variables.
pub(crate) fn launch(
    command: &Node,
    cwd: Option<PathBuf>,
    mut expand: impl FnMut(&str) -> Result<String, FileError>,
) -> Result<Launch, FileError> {
    let written = command.text()?.trim();
    let whole = expand(written)?;
    let words = if is_command_line(&whole, cwd.as_deref().unwrap_or(Path::new("."))) {
        // Splitting comes first where it can, so that a variable with spaces stays one argument.
        let is_one_variable = written.starts_with('$') && !written.contains(['/', ' ']);
        let cuts_variable = |word: &String| {
            word.match_indices("${").any(|(at, _)| closing_brace(&word[at + 2..]).is_none())
        };
        let words = split(command, written)?;
        if is_one_variable || words.iter().any(cuts_variable) {
            split(command, &whole)?
        } else {
            words.iter().map(|word| expand(word)).collect::<Result<_, _>>()?
        }
    } else {
        vec![whole]
    };
    start(command, words, cwd)
}

/// A launch from a program and its arguments.
pub(crate) fn start(
    command: &Node,
    words: Vec<String>,
    cwd: Option<PathBuf>,
) -> Result<Launch, FileError> {
    let mut words = words.into_iter();
    let program = words.next().filter(|program| !program.is_empty());
    let program = program.ok_or_else(|| command.error("command is empty"))?;
    // Platforms disagree on whether a relative program starts at the old folder or the new one.
    let program = match &cwd {
        Some(cwd) if program.contains(std::path::is_separator) => {
            cwd.join(program).components().collect::<PathBuf>().to_string_lossy().into_owned()
        }
        _ => program,
    };
    Ok(Launch { program, args: words.collect(), env: Vec::new(), cwd })
}

/// Tells `node server.js` from `/opt/My Tools/server`.
fn is_command_line(text: &str, cwd: &Path) -> bool {
    if text.starts_with(['"', '\'']) {
        return true;
    }
    let Some((first, _)) = text.split_once(char::is_whitespace) else { return false };
    let is_program = !first.contains(['/', '\\']) || cwd.join(first).is_file();
    (is_program || text.contains(" -")) && !cwd.join(text).is_file()
}

fn split(command: &Node, line: &str) -> Result<Vec<String>, FileError> {
    let line = if cfg!(windows) { line.replace('\\', "\\\\") } else { line.to_owned() };
    let words = shlex::split(&line).ok_or_else(|| command.error("command has an open quote"))?;
    if words.first().is_some_and(|program| program.contains('\u{A0}')) {
        let error = command.error("command is not split into words");
        return Err(error.help("replace each no-break space (U+00A0) with a space"));
    }
    let is_operator = |word: &String| ["&&", "||", "|", ";", ">", "<", "&"].contains(&&**word);
    if words.iter().any(is_operator) || words.first().is_some_and(|first| first.contains('=')) {
        let help = "use env and cwd, or make the command `sh` with the arguments `-c` and the line";
        return Err(command.error("command needs a shell, and none is used").help(help));
    }
    Ok(words)
}
