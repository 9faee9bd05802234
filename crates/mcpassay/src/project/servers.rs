//! The entries of `servers`.

use std::path::Path;

use mcpassay_config::parsers::{
    Boolean, EnvName, Headers, HttpUrl, Scalar, Text, Timeout, keyword,
};
use mcpassay_config::schema::{choice, of, with};
use mcpassay_config::{Deferred, FileError, Mapping, Node, Variables, from_node, parser};
use mcpassay_model::text::quote;
use mcpassay_model::{Revision, Transport};
use mcpassay_wire::{Endpoint, Launch, Target};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::entry::{self, ServerEntry};
use super::examples::ToolPattern;
use super::oauth::OAuthSection;

/// Keys that mean nothing without another.
const NEEDS: [(&str, &str); 7] = [
    ("args", "command"),
    ("env", "command"),
    ("cwd", "command"),
    ("headers", "url"),
    ("ca_cert", "url"),
    ("insecure", "url"),
    ("oauth", "url"),
];
const TRANSPORTS: [(&str, Transport); 3] =
    [("stdio", Transport::Stdio), ("http", Transport::Http), ("sse", Transport::Sse)];

/// A command to start, a URL to reach, or both.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct ServerSection {
    /// The program to start. No shell is used.
    command: Option<Deferred<Text>>,
    /// The program's arguments, exactly as written.
    args: Option<Deferred<Vec<Scalar>>>,
    /// Added to the environment that the program inherits.
    env: Option<Deferred<Mapping<EnvName, Scalar>>>,
    /// The folder to start in. The default is this file's.
    cwd: Option<Deferred<Text>>,
    /// The MCP endpoint, starting with http:// or https://.
    url: Option<Deferred<HttpUrl>>,
    /// Sent with every HTTP request.
    headers: Option<Deferred<Headers>>,
    /// Detected if left out.
    transport: Option<Deferred<TransportName>>,
    /// Detected if left out.
    revision: Option<Deferred<RevisionName>>,
    /// For start-up and each request, such as 30s or 2m.
    timeout: Option<Deferred<Timeout>>,
    /// A PEM file of certificates to trust.
    ca_cert: Option<Deferred<Text>>,
    /// Skip the check of the server's certificate.
    insecure: Option<Deferred<Boolean>>,
    oauth: Option<OAuthSection>,
    /// Tools that are never called on this server, in addition to tools.deny.
    deny: Option<Deferred<Vec<ToolPattern>>>,
}

parser!(pub(super) Servers -> Vec<Server>, schema(), |node, vars| {
    node.entries()?.into_iter().map(|(key, value)| Server::read(key, &value, vars)).collect()
});
parser!(TransportName -> Transport, choice(TRANSPORTS.map(|(word, _)| word)), |node, vars| {
    keyword(node, &vars.text(node)?, "transport", TRANSPORTS)
});
parser!(RevisionName -> Revision, choice(Revision::KNOWN.map(Revision::as_str)), |node, vars| {
    keyword(node, &vars.text(node)?, "revision", Revision::KNOWN.map(|it| (it.as_str(), it)))
});

fn schema() -> Value {
    let rules = json!({
        "anyOf": [{"required": ["command"]}, {"required": ["url"]}],
        "dependencies": Value::from_iter(NEEDS.map(|(key, needed)| (key, [needed]))),
    });
    json!({"type": "object", "additionalProperties": with(of::<ServerSection>(), rules)})
}

/// Checked as far as it can be without its variables, which are filled in once it is chosen.
#[derive(Clone, Debug)]
pub(super) struct Server {
    pub name: String,
    pub key: Node,
    section: ServerSection,
}

impl Server {
    fn read(key: Node, value: &Node, vars: &mut Variables) -> Result<Self, FileError> {
        let name = key.text()?.to_owned();
        if matches!(&*name, "command" | "url") && value.scalar().is_some() {
            let help = "put it under a name, as in `servers: { local: { command: node } }`";
            return Err(key.error("this server has no name").help(help));
        }
        let server = Self { name, key, section: from_node(value, vars)? };
        let ServerSection { command, url, transport, .. } = &server.section;
        if command.is_none() && url.is_none() {
            return Err(server.has_no_target());
        }
        for (key, needed) in NEEDS {
            if let (Some(node), None) = (value.get(key), value.get(needed)) {
                let error = node.error(format!("{key} has no effect without a {needed}"));
                return Err(error.help(format!("add a {needed}, or remove {key}")));
            }
        }
        if transport.as_ref().and_then(|node| node.scalar()).is_some_and(|it| !it.contains("${")) {
            server.transport(vars)?;
        }
        Ok(server)
    }

    pub fn resolve(&self, folder: &Path, mut vars: Variables) -> Result<ServerEntry, FileError> {
        let (section, vars) = (&self.section, &mut vars);
        let transport = self.transport(vars)?;
        let launch = self.launch(folder, vars)?;
        let target = match (vars.resolve(&section.url)?, launch) {
            (Some(url), launch) => {
                let headers = vars.resolve(&section.headers)?.unwrap_or_default();
                Target::Http { endpoint: Endpoint { url, headers, transport }, launch }
            }
            (None, Some(launch)) => Target::Stdio(launch),
            (None, None) => return Err(self.has_no_target()),
        };
        let ca_cert = vars.resolve(&section.ca_cert)?.filter(|path| !path.is_empty());
        Ok(ServerEntry {
            timeout: vars.resolve(&section.timeout)?,
            revision: vars.resolve(&section.revision)?,
            ca_cert: ca_cert.map(|path| folder.join(path)),
            insecure: vars.resolve(&section.insecure)?.unwrap_or(false),
            oauth: section
                .oauth
                .as_ref()
                .map(|it| it.resolve(vars))
                .transpose()?
                .unwrap_or_default(),
            deny_patterns: vars.resolve(&section.deny)?.unwrap_or_default(),
            variables: vars.used(),
            ..ServerEntry::new(&self.name, target)
        })
    }

    fn launch(&self, folder: &Path, vars: &mut Variables) -> Result<Option<Launch>, FileError> {
        let ServerSection { command: Some(command), cwd, args, env, .. } = &self.section else {
            return Ok(None);
        };
        let cwd = match cwd {
            Some(cwd) => entry::working_folder(cwd, folder.join(cwd.resolve(vars)?))?,
            None => folder.to_owned(),
        };
        let mut launch = entry::launch(command, Some(cwd), |text| vars.expand(command, text))?;
        launch.args.extend(vars.resolve(args)?.unwrap_or_default());
        launch.env.extend(vars.resolve(env)?.unwrap_or_default());
        Ok(Some(launch))
    }

    fn transport(&self, vars: &mut Variables) -> Result<Option<Transport>, FileError> {
        let Some(node) = &self.section.transport else { return Ok(None) };
        let problem = match (node.resolve(vars)?, &self.section.url) {
            (Transport::Stdio, Some(_)) => "a server with a url cannot use stdio",
            (Transport::Http | Transport::Sse, None) => "this transport needs a url",
            (transport, _) => return Ok(Some(transport)),
        };
        Err(node.error_showing(problem).help("without transport, the right one is detected"))
    }

    fn has_no_target(&self) -> FileError {
        let message = format!("the server {} has neither a command nor a url", quote(&self.name));
        self.key.error_showing(message).help("give it a command to start, a url to reach, or both")
    }
}
