//! Turning the chosen entry into a target.

use std::ops::RangeInclusive;
use std::time::Duration;

use mcpassay_config::{FileError, Node};
use mcpassay_model::Transport;
use mcpassay_model::text::quote;
use mcpassay_wire::{Endpoint, Launch, Target};

use super::choice::{Candidate, URL_KEYS};
use super::config::Config;
use super::expand::{Expander, SECRET, named_by};
use super::{User, env_file};
use crate::project::{ServerEntry, entry};

/// Keys, with the milliseconds in their unit.
const TIMEOUTS: [(&str, f64); 4] = [
    ("timeout", 1.0),
    ("startup_timeout_ms", 1.0),
    ("startup_timeout_sec", 1000.0),
    ("tool_timeout_sec", 1000.0),
];
/// In milliseconds. A shorter timeout would fail a slow machine, and a longer one stall a run.
const USEFUL_TIMEOUTS: RangeInclusive<u64> = 30_001..=300_000;
const HELPERS: [&str; 2] = ["headersHelper", "http_headers_helper"];
const DENY_LISTS: [&str; 3] = ["disabledTools", "disabled_tools", "excludeTools"];
const ENABLE_LISTS: [&str; 2] = ["enabled_tools", "includeTools"];

pub(super) fn interpret(
    config: &Config,
    chosen: &Candidate,
    user: &User,
) -> Result<ServerEntry, FileError> {
    let node = &chosen.entry;
    let mut vars = Expander::new(config, chosen, user);
    if !chosen.is_enabled() {
        vars.warn("it is disabled in this file");
    }
    for helper in HELPERS.into_iter().filter(|helper| node.get(helper).is_some()) {
        vars.warn(&format!("{helper} is not run; pass the headers that it makes with --header"));
    }
    let target = target(chosen, &mut vars)?;
    Ok(ServerEntry {
        timeout: timeout(node, &mut vars),
        denied_tools: names(node, &DENY_LISTS)?.unwrap_or_default(),
        enabled_tools: names(node, &ENABLE_LISTS)?,
        warnings: vars.warnings,
        variables: vars.used,
        ..ServerEntry::new(&chosen.name, target)
    })
}

fn target(chosen: &Candidate, vars: &mut Expander) -> Result<Target, FileError> {
    let node = &chosen.entry;
    let filled = |key: &str| node.get(key).filter(|value| value.scalar() != Some(""));
    let (command, url) = (filled("command"), URL_KEYS.into_iter().find_map(filled));
    let transport = match filled("type").or_else(|| filled("transport")) {
        Some(kind) => transport(&kind)?,
        None => filled("httpUrl").map(|_| Transport::Http),
    };
    let lacks = |what| node.error(format!("the server {} has {what}", quote(&chosen.name)));
    match (transport, command, url) {
        (Some(Transport::Stdio), Some(command), _) | (None, Some(command), None) => {
            Ok(Target::Stdio(launch(node, &command, vars)?))
        }
        (Some(Transport::Stdio), None, _) => Err(lacks("the type stdio but no command")),
        (_, command, Some(url)) => {
            if command.is_some() {
                vars.warn("it has a url, so its command is not started");
            }
            Ok(Target::Http { endpoint: endpoint(node, &url, transport, vars)?, launch: None })
        }
        (Some(_), _, None) => Err(lacks("an HTTP type but no url")),
        (None, None, None) => Err(lacks("neither a command nor a url")
            .help("if an extension of the host starts it, give its command after `--` instead")),
    }
}

fn transport(kind: &Node) -> Result<Option<Transport>, FileError> {
    match kind.text()?.to_lowercase().replace(['-', '_'], "").as_str() {
        "stdio" | "local" => Ok(Some(Transport::Stdio)),
        "http" | "streamablehttp" => Ok(Some(Transport::Http)),
        "sse" => Ok(Some(Transport::Sse)),
        "remote" => Ok(None),
        "ws" | "wss" | "websocket" => Err(entry::unsupported(kind, "the WebSocket transport")),
        _ => Err(kind.unknown("type", &["stdio", "http", "sse"])),
    }
}

fn launch(node: &Node, command: &Node, vars: &mut Expander) -> Result<Launch, FileError> {
    let cwd = match node.get("cwd") {
        Some(cwd) => Some(entry::working_folder(&cwd, vars.path(&cwd)?)?),
        None => vars.own_workspace().map(Into::into),
    };
    // Zed's older form keeps `path`, `args` and `env` inside `command`.
    let (node, command) = match command.get("path") {
        Some(path) => (command, path),
        None => (node, command.clone()),
    };
    let mut launch = if command.is_list() {
        entry::start(&command, words(&command, vars)?, cwd)?
    } else {
        entry::launch(&command, cwd, |text| vars.expand(&command, text))?
    };
    if let Some(args) = node.get("args") {
        launch.args.extend(words(&args, vars)?);
    }
    launch.env = environment(node, vars)?;
    Ok(launch)
}

fn words(list: &Node, vars: &mut Expander) -> Result<Vec<String>, FileError> {
    list.items()?.iter().map(|word| vars.text(word)).collect()
}

fn environment(node: &Node, vars: &mut Expander) -> Result<Vec<(String, String)>, FileError> {
    let mut env = Vec::new();
    if let Some(file) = node.get("envFile") {
        env = env_file::read(&vars.path(&file)?).map_err(named_by(&file))?;
    }
    for item in node.get("env_vars").map_or(Ok(Vec::new()), |list| list.items())? {
        let name = entry::env_name(&item.get("name").unwrap_or(item))?;
        match vars.variable(&name) {
            Some(value) => env.push((name, value)),
            None => vars.warn(&format!("{name} is not set, so it is not passed on")),
        }
    }
    vars.in_env = true;
    for (key, value) in entries(node, &["env", "environment"])? {
        let name = entry::env_name(&key)?;
        env.retain(|(earlier, _)| *earlier != name);
        if !value.is_null() {
            env.push((name, vars.text(&value)?));
        } else if vars.user.environment.get(&name).is_some() {
            vars.warn(&format!("{name} is null in env, but the server inherits it from here"));
        }
    }
    Ok(env)
}

fn endpoint(
    node: &Node,
    url: &Node,
    transport: Option<Transport>,
    vars: &mut Expander,
) -> Result<Endpoint, FileError> {
    let address = vars.text(url)?;
    // With a part missing, the URL is somebody else's or nobody's.
    if let Some(name) = vars.unset.first() {
        let error = url.error(format!("{} needs {name}, which is not set", url.name()));
        return Err(error.help("set it, or pass it with --env"));
    }
    let url = entry::url(url, &address)?;
    let mut headers = Vec::new();
    for (key, value) in entries(node, &["headers", "http_headers"])? {
        if !value.is_null() {
            let text = entry::header_value(&value, &vars.text(&value)?)?;
            headers.push((entry::header_name(&key)?, text));
        }
    }
    for (key, variable) in entries(node, &["env_http_headers"])? {
        let (header, name) = (entry::header_name(&key)?, variable.text()?);
        match vars.variable(name) {
            Some(value) => headers.push((header, entry::header_value(&variable, &value)?)),
            None => vars.warn(&format!("{} is not set, so {header} is not sent", named(name))),
        }
    }
    if let Some(variable) = node.get("bearer_token_env_var") {
        let name = variable.text()?;
        let token = vars.variable(name).filter(|token| !token.is_empty()).ok_or_else(|| {
            let error = variable.error(format!("{} is not set", named(name)));
            error.help("set it to the bearer token, or pass it with --env")
        })?;
        let token = entry::header_value(&variable, &token)?;
        vars.record(SECRET, &token);
        headers.push(("Authorization".to_owned(), format!("Bearer {token}")));
    }
    Ok(Endpoint { url, headers, transport })
}

/// People paste the secret itself where the name of its variable belongs.
fn named(name: &str) -> String {
    let is_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    if name.chars().all(is_name) { name.to_owned() } else { "the variable named here".to_owned() }
}

fn entries(node: &Node, keys: &[&str]) -> Result<Vec<(Node, Node)>, FileError> {
    let mappings = keys.iter().filter_map(|key| node.get(key)).map(|mapping| mapping.entries());
    Ok(mappings.collect::<Result<Vec<_>, _>>()?.concat())
}

fn names(node: &Node, keys: &[&str]) -> Result<Option<Vec<String>>, FileError> {
    let mut names: Option<Vec<_>> = None;
    for list in keys.iter().filter_map(|key| node.get(key)) {
        let names = names.get_or_insert_default();
        for item in list.items()? {
            names.push(item.text()?.to_owned());
        }
    }
    Ok(names)
}

fn timeout(node: &Node, vars: &mut Expander) -> Option<Duration> {
    let millis = |(key, unit): (&str, f64)| {
        let amount = node.get(key)?.scalar().and_then(|text| text.parse::<f64>().ok());
        let amount = amount.filter(|amount| amount.is_finite());
        if amount.is_none() {
            vars.warn(&format!("{key} is not a number, so it is ignored"));
        }
        Some((amount? * unit) as u64)
    };
    let useful = TIMEOUTS.into_iter().filter_map(millis).filter(|ms| USEFUL_TIMEOUTS.contains(ms));
    useful.max().map(Duration::from_millis)
}
