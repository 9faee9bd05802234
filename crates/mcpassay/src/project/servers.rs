//! The entries of `servers`.

use std::path::Path;
use std::time::Duration;

use mcpassay_model::text::quote;
use mcpassay_model::{Revision, Transport};
use mcpassay_wire::{Endpoint, Launch, Target};

use super::entry::{self, ServerEntry};
use super::oauth;
use crate::cli::args::LONGEST_TIMEOUT;
use crate::files::{Fields, FileError, Node, Variables, suggest};

pub(super) const KEYS: [&str; 12] = [
    "command",
    "args",
    "env",
    "cwd",
    "url",
    "headers",
    "transport",
    "revision",
    "timeout",
    "ca_cert",
    "insecure",
    "oauth",
];
/// Keys that mean nothing without another.
pub(super) const NEEDS: [(&str, &str); 7] = [
    ("args", "command"),
    ("env", "command"),
    ("cwd", "command"),
    ("headers", "url"),
    ("ca_cert", "url"),
    ("insecure", "url"),
    ("oauth", "url"),
];
pub(super) const TRANSPORTS: [(&str, Transport); 3] =
    [("stdio", Transport::Stdio), ("http", Transport::Http), ("sse", Transport::Sse)];

type Parse<T> = fn(&Node, &str) -> Result<T, FileError>;

/// Checked as far as it can be without its variables, which are filled in once it is chosen.
#[derive(Clone, Debug)]
pub(super) struct Server {
    pub name: String,
    pub key: Node,
    fields: Fields,
}

impl Server {
    pub fn read(key: Node, value: &Node) -> Result<Self, FileError> {
        let server = Self { name: key.text()?.to_owned(), fields: value.fields(&KEYS)?, key };
        let fields = &server.fields;
        if fields.get("command").is_none() && fields.get("url").is_none() {
            return Err(server.has_no_target());
        }
        for (key, needed) in NEEDS {
            if let (Some(node), None) = (fields.get(key), fields.get(needed)) {
                let error = node.error(format!("{key} has no effect without a {needed}"));
                return Err(error.help(format!("add a {needed}, or remove {key}")));
            }
        }
        let texts = ["command", "cwd", "ca_cert"].into_iter().filter_map(|key| fields.get(key));
        for node in texts.chain(fields.items("args")?) {
            node.text()?;
        }
        for (key, value) in fields.entries("env")? {
            entry::env_name(&key)?;
            value.text()?;
        }
        for (key, value) in fields.entries("headers")? {
            entry::header_name(&key)?;
            literal(Some(value), entry::header_value)?;
        }
        literal(fields.get("url"), entry::url)?;
        literal(fields.get("revision"), revision)?;
        literal(fields.get("timeout"), duration)?;
        literal(fields.get("insecure"), boolean)?;
        fields.get("oauth").as_ref().map(oauth::check).transpose()?;
        server.check_transport(literal(fields.get("transport"), transport)?)?;
        Ok(server)
    }

    pub fn resolve(&self, folder: &Path, mut vars: Variables) -> Result<ServerEntry, FileError> {
        let transport = self.value("transport", &mut vars, transport)?;
        self.check_transport(transport)?;
        let launch = self.launch(folder, &mut vars)?;
        let target = match (self.value("url", &mut vars, entry::url)?, launch) {
            (Some(url), launch) => {
                let mut headers = Vec::new();
                for (key, node) in self.fields.entries("headers")? {
                    let value = entry::header_value(&node, &vars.text(&node)?)?;
                    headers.push((entry::header_name(&key)?, value));
                }
                Target::Http { endpoint: Endpoint { url, headers, transport }, launch }
            }
            (None, Some(launch)) => Target::Stdio(launch),
            (None, None) => return Err(self.has_no_target()),
        };
        let ca_cert = self.fields.get("ca_cert").map(|node| vars.text(&node)).transpose()?;
        Ok(ServerEntry {
            timeout: self.value("timeout", &mut vars, duration)?,
            revision: self.value("revision", &mut vars, revision)?,
            ca_cert: ca_cert.filter(|path| !path.is_empty()).map(|path| folder.join(path)),
            insecure: self.value("insecure", &mut vars, boolean)?.unwrap_or(false),
            oauth: self
                .fields
                .get("oauth")
                .map(|node| oauth::read(&node, &mut vars))
                .transpose()?
                .unwrap_or_default(),
            variables: vars.used(),
            ..ServerEntry::new(&self.name, target)
        })
    }

    fn launch(&self, folder: &Path, vars: &mut Variables) -> Result<Option<Launch>, FileError> {
        let Some(command) = self.fields.get("command") else { return Ok(None) };
        let cwd = match self.fields.get("cwd") {
            Some(node) => entry::working_folder(&node, folder.join(vars.text(&node)?))?,
            None => folder.to_owned(),
        };
        let mut launch = entry::launch(&command, Some(cwd), |text| vars.expand(&command, text))?;
        for argument in self.fields.items("args")? {
            launch.args.push(vars.text(&argument)?);
        }
        for (key, value) in self.fields.entries("env")? {
            launch.env.push((entry::env_name(&key)?, vars.text(&value)?));
        }
        Ok(Some(launch))
    }

    fn value<T>(
        &self,
        key: &str,
        vars: &mut Variables,
        parse: Parse<T>,
    ) -> Result<Option<T>, FileError> {
        self.fields.get(key).map(|node| parse(&node, &vars.text(&node)?)).transpose()
    }

    fn check_transport(&self, transport: Option<Transport>) -> Result<(), FileError> {
        let (Some(transport), Some(node)) = (transport, self.fields.get("transport")) else {
            return Ok(());
        };
        let problem = match (transport, self.fields.get("url")) {
            (Transport::Stdio, Some(_)) => "a server with a url cannot use stdio",
            (Transport::Http | Transport::Sse, None) => "this transport needs a url",
            _ => return Ok(()),
        };
        Err(node.error_showing(problem).help("without transport, the right one is detected"))
    }

    fn has_no_target(&self) -> FileError {
        let message = format!("the server {} has neither a command nor a url", quote(&self.name));
        self.key.error_showing(message).help("give it a command to start, a url to reach, or both")
    }
}

/// Parses a value unless it has variables in it.
pub(super) fn literal<T>(node: Option<Node>, parse: Parse<T>) -> Result<Option<T>, FileError> {
    match node {
        Some(node) if !node.text()?.contains("${") => parse(&node, node.text()?).map(Some),
        _ => Ok(None),
    }
}

/// The value that goes with the word `text`.
pub(super) fn keyword<T: Copy>(
    node: &Node,
    text: &str,
    what: &str,
    choices: &[(&str, T)],
) -> Result<T, FileError> {
    choices.iter().find(|(word, _)| *word == text).map(|(_, value)| *value).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        node.error_showing(format!("unknown {what} {}", written(node))).help(suggest(text, &words))
    })
}

/// Errors quote the file and not the expanded text, since a variable may hold a secret.
fn written(node: &Node) -> String {
    quote(node.scalar().unwrap_or_default())
}

fn transport(node: &Node, text: &str) -> Result<Transport, FileError> {
    keyword(node, text, "transport", &TRANSPORTS)
}

fn revision(node: &Node, text: &str) -> Result<Revision, FileError> {
    keyword(node, text, "revision", &Revision::KNOWN.map(|known| (known.as_str(), known)))
}

pub(super) fn boolean(node: &Node, text: &str) -> Result<bool, FileError> {
    text.to_lowercase().parse().map_err(|_| {
        node.error_showing(format!("{} must be true or false, not {}", node.name(), written(node)))
    })
}

pub(super) fn duration(node: &Node, text: &str) -> Result<Duration, FileError> {
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() && duration <= LONGEST_TIMEOUT => Ok(duration),
        Ok(_) => {
            Err(node.error_showing(format!("{} must be above 0 and at most 24h", node.name())))
        }
        Err(_) => Err(node
            .error_showing(format!("{} is not a duration", written(node)))
            .help("write a number with a unit, such as 500ms, 30s or 2m")),
    }
}
