//! `init`: a project file that says how to reach one server, and shows what else it can say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use mcpassay_config::{FileError, is_variable_name, yaml_writer};
use mcpassay_engine::RevisionChoice;
use mcpassay_model::{Redactor, Surface, text};
use mcpassay_wire::{Launch, Target};
use serde_json::{Map, Value, json};

use super::{generate, output};
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::Setup;
use crate::cli::{CommandError, ExitResult, exit, target};
use crate::project::{ServerEntry, entry};

const MAX_NAMED: usize = 30;
const NO_TARGET: &str = "init needs the server to write a project file for, as in:
  mcpassay init -- node server.js
  mcpassay init https://example.com/mcp
  mcpassay init --from .mcp.json --server orders";

const OPENING: &str = "\
# The mcpassay project file. Commands in this folder, and in those below it, find it by themselves.
#   mcpassay check       tests the server
#   mcpassay generate    writes scenarios into mcp-tests/
#   mcpassay test        runs them
# ${NAME} is an entry of `vars` or an environment variable, and ${NAME:-default} has a default.
format: 1

# The first is the default, and --server NAME picks another.
servers:
";

const CLOSING: &str = "
# A rule can be made an error, a warning or a note, or turned off. `mcpassay rules` lists them.
# rules:
#   tools-name-length: note

# If the server wraps an HTTP API, a mock can stand in for it. The server gets its URL in `env`.
# mocks:
#   api:
#     env: API_URL
#     routes:
#       - { method: GET, path: \"/orders/{id}\", reply: { json: { status: open } } }
";

#[derive(Args)]
#[command(mut_arg("server", |arg| arg.help("The name to give the server; with --from, also the one to take")))]
pub struct InitArgs {
    /// Replace the project file that is there
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub async fn run(args: &InitArgs, console: Console) -> ExitResult {
    let usual = ["mcpassay.yaml", "mcpassay.yml"].map(PathBuf::from);
    let found = usual.iter().find(|path| output::exists(path));
    let path = args.target.config.as_ref().or(found).unwrap_or(&usual[0]);
    let is_there = || {
        FileError::new(path, "the project file exists already")
            .help("edit it, or replace it with --force")
    };
    if output::exists(path) && !args.force {
        return Err(is_there().into());
    }
    // Without --from, --server is the name to give it.
    let name = args.target.server.clone();
    let target = TargetArgs {
        server: name.clone().filter(|_| args.target.from.is_some()),
        ..args.target.clone()
    };
    if target.url.is_none() && target.command.is_empty() && target.from.is_none() {
        return Err(CommandError::usage(NO_TARGET));
    }
    if args.tools.no_calls {
        return Err(CommandError::usage(
            "init calls no tool. To have no command call one, pass --deny-tool '*'",
        ));
    }
    let mut entry = target::resolve(&target, None)?;
    entry.name = name.unwrap_or(entry.name);
    let setup = Setup::new("smoke", &[], None, &target, &args.tools, &RuleArgs::default())?;
    mcpassay_config::check_writable(path)?;

    let redactor = setup.redactor.clone();
    let (surface, record) = setup.run(console, async |run| run.surface().await).await?;
    if record.interrupted {
        return Ok(record.exit_code());
    }
    let surface = surface.flatten().map(|(surface, _)| surface);
    let mut secrets = Secrets { redactor: &redactor, named: BTreeMap::new() };
    let text = project_file(args, &entry, &entry::folder_of(path), surface.as_ref(), &mut secrets);
    if args.force {
        mcpassay_config::write_atomically(path, text.as_bytes())?;
    } else if !output::write_new(path, &text)? {
        return Err(is_there().into());
    }

    console::print(&format!("Wrote {}\n", text::path(path)))?;
    let unset: Vec<_> = secrets
        .named
        .iter()
        .filter(|(name, secret)| std::env::var(name).ok().as_ref() != Some(secret))
        .map(|(name, _)| name.as_str())
        .collect();
    if !unset.is_empty() {
        console::warn(&format!(
            "secrets were kept out of the file, so set {} in the environment",
            unset.join(" and ")
        ));
    }
    if surface.is_some() {
        console::tell(
            "Next: `mcpassay check` tests the server, and `mcpassay generate` writes scenarios for it.\n",
        );
    } else {
        console::warn("the server could not be reached, so check what the file says of it");
        generate::explain(&record, console);
    }
    Ok(exit::PASSED)
}

fn project_file(
    args: &InitArgs,
    entry: &ServerEntry,
    folder: &Path,
    surface: Option<&Surface>,
    secrets: &mut Secrets,
) -> String {
    let name = match &entry.target {
        _ if !entry.name.is_empty() => &entry.name,
        Target::Http { endpoint, launch: None }
            if !mcpassay_wire::http::is_loopback(&endpoint.url) =>
        {
            "remote"
        }
        _ => "local",
    };
    let mut file = format!("{OPENING}  {}:\n", yaml_writer::flow(&name.into()));
    for (key, value) in &server(&args.target, entry, folder, secrets) {
        yaml_writer::member(&mut file, 4, key, value);
    }

    file += "\n# On its own, mcpassay calls only tools that are marked read-only. `allow` adds others, and `deny` beats both.\n";
    let tools = surface.map_or(&[][..], |surface| &surface.tools);
    let name_of = |tool: &Value| {
        Some(secrets.redactor.mask(&text::shorten(tool["name"].as_str()?, 80)).into_owned())
    };
    let writers: Vec<_> = tools
        .iter()
        .filter(|tool| !mcpassay_engine::is_read_only(tool))
        .filter_map(name_of)
        .collect();
    for (index, names) in writers[..writers.len().min(MAX_NAMED)].chunks(4).enumerate() {
        file += &yaml_writer::comment(
            0,
            &format!(
                "{} {}",
                if index == 0 { "Not marked read-only:" } else { "  and" },
                names.join(", ")
            ),
        );
    }
    let denied = args
        .tools
        .deny_tool
        .iter()
        .cloned()
        .chain(entry.denied_tools.iter().map(|name| globset::escape(name)));
    let unlisted = tools.iter().filter_map(|tool| tool["name"].as_str()).filter(|name| {
        entry.enabled_tools.as_ref().is_some_and(|all| all.iter().all(|each| each != name))
    });
    let denied: Vec<_> = denied.chain(unlisted.map(globset::escape)).collect();
    file += "tools:\n";
    yaml_writer::member(
        &mut file,
        2,
        "allow",
        &yaml_writer::literal(&json!(args.tools.allow_tool)),
    );
    yaml_writer::member(&mut file, 2, "deny", &yaml_writer::literal(&json!(denied)));
    let example = tools
        .iter()
        .find_map(|tool| Some((name_of(tool)?, tool["inputSchema"]["required"][0].as_str()?)));
    let (tool, argument) = example.unwrap_or(("get_order".to_owned(), "id"));
    file += "  # Arguments that are known to work, for every gate to use.\n  # examples:\n";
    let calls = json!([{text::shorten(argument, 80): "value"}]);
    file += &yaml_writer::comment(
        2,
        &format!("  {}: {}", yaml_writer::flow(&tool.into()), yaml_writer::flow(&calls)),
    );
    file + CLOSING
}

fn server(
    args: &TargetArgs,
    entry: &ServerEntry,
    folder: &Path,
    secrets: &mut Secrets,
) -> Map<String, Value> {
    let mut keys = Map::new();
    let mut set = |key: &str, value: Value| {
        if !value.is_null() && value != json!([]) && value != json!({}) {
            keys.insert(key.to_owned(), value);
        }
    };
    let relative = |path: &Path| {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        yaml_writer::escape_variables(&path.strip_prefix(folder).unwrap_or(&path).to_string_lossy())
    };
    if let Some(Launch { program, args, env, cwd }) = entry.target.launch() {
        set("command", secrets.hide("command", program).into());
        let flags = std::iter::once("").chain(args.iter().map(String::as_str));
        set(
            "args",
            flags.zip(args).map(|(flag, word)| secrets.hide(context(flag, word), word)).collect(),
        );
        set(
            "env",
            env.iter().map(|(name, value)| (name.clone(), secrets.hide(name, value))).collect(),
        );
        set(
            "cwd",
            json!(
                Some(relative(cwd.as_deref().unwrap_or(Path::new("."))))
                    .filter(|cwd| !cwd.is_empty())
            ),
        );
    }
    if let Some(endpoint) = entry.target.endpoint() {
        set("url", secrets.hide("MCP_URL_SECRET", endpoint.url.as_str()).into());
        let variable = |name: &str| {
            if name.eq_ignore_ascii_case("authorization") { "MCP_TOKEN" } else { name }.to_owned()
        };
        set(
            "headers",
            endpoint
                .headers
                .iter()
                .map(|(name, value)| (name.clone(), secrets.hide(&variable(name), value)))
                .collect(),
        );
        set("transport", json!(endpoint.transport));
        set("ca_cert", json!(args.ca_cert.as_deref().or(entry.ca_cert.as_deref()).map(relative)));
        set("insecure", json!((args.insecure || entry.insecure).then_some(true)));
        let mut oauth = Map::new();
        oauth.extend(
            entry
                .oauth
                .client_id
                .iter()
                .map(|id| ("client_id".to_owned(), secrets.hide("", id).into())),
        );
        oauth.extend(entry.oauth.client_secret.iter().map(|secret| {
            ("client_secret".to_owned(), secrets.hide("MCP_CLIENT_SECRET", secret).into())
        }));
        set("oauth", oauth.into());
    }
    let revision = if let Some(RevisionChoice::Only(revision)) = args.revision {
        Some(revision)
    } else {
        entry.revision
    };
    set("revision", json!(revision));
    set(
        "timeout",
        json!(
            args.timeout.or(entry.timeout).map(|time| humantime::format_duration(time).to_string())
        ),
    );
    keys
}

/// What names an argument: the `NAME=` before its value, or the flag before it.
fn context<'a>(before: &'a str, word: &'a str) -> &'a str {
    let own = word.split_once('=').map(|(name, _)| name).filter(|name| is_variable_name(name));
    own.or(Some(before).filter(|flag| flag.starts_with('-') && is_variable_name(flag)))
        .unwrap_or_default()
}

/// Writes a variable in the place of each secret, since the file is meant to be committed.
struct Secrets<'a> {
    redactor: &'a Redactor,
    /// Each secret, by the name of its variable.
    named: BTreeMap<String, String>,
}

impl Secrets<'_> {
    fn hide(&mut self, context: &str, text: &str) -> String {
        let (mut hidden, mut from) = (String::new(), 0);
        for secret in self.redactor.find_in(context, text) {
            hidden += &yaml_writer::escape_variables(&text[from..secret.start]);
            hidden += &format!("${{{}}}", self.name(context, &text[secret.clone()]));
            from = secret.end;
        }
        hidden + &yaml_writer::escape_variables(&text[from..])
    }

    /// The variable that holds it already, or else a new one.
    fn name(&mut self, context: &str, secret: &str) -> String {
        let ours = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let known = self
            .named
            .clone()
            .into_iter()
            .chain(ours)
            .find(|(name, value)| value == secret && is_variable_name(name));
        let name = known.map(|(name, _)| name).unwrap_or_else(|| {
            let base = if context.len() <= "-p".len() {
                "MCP_SECRET".to_owned()
            } else {
                output::file_stem(context).replace('-', "_").to_uppercase()
            };
            let mut names =
                std::iter::once(base.clone()).chain((2..).map(|number| format!("{base}_{number}")));
            names.find(|name| !self.named.contains_key(name)).unwrap_or(base.clone())
        });
        self.named.insert(name.clone(), secret.to_owned());
        name
    }
}
