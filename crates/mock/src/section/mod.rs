//! The project file's `mocks`: stubs that stand in for the HTTP APIs behind a server.

mod replies;
mod selector;

use std::num::NonZeroU16;

use mcpassay_config::parsers::{EnvName, Scalar, env_name};
use mcpassay_config::schema::{merged, of, with};
use mcpassay_config::{
    FileError, Lazy, Mapping, Node, Variables, from_lookup, from_node, keys_of, parser,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::replies::{FaultEntry, ReplyEntry, ReplyKeys};
pub use self::replies::{fault, fault_schema};
use self::selector::SelectorKeys;
use crate::{Address, Mock, Mocks, Route};

const MAX_MOCKS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct MocksSection {
    /// They have their addresses, but answer only once they are started.
    pub mocks: Mocks,
    /// What a server that we start is given, so that it finds them.
    pub env: Vec<(String, String)>,
}

/// A stub on 127.0.0.1. Its address is ${mocks.NAME.url}.
#[derive(Deserialize, JsonSchema)]
struct MockEntry {
    /// The variables that get the URL, or a mapping of variables to values. The default is MOCK_NAME_URL.
    env: Option<Lazy<Env>>,
    /// A free one if left out.
    port: Option<Lazy<Port>>,
    /// A request that matches none gets a 404.
    routes: Option<Lazy<Vec<RouteEntry>>>,
    fault: Option<Lazy<FaultEntry>>,
}

/// The first route that matches a request answers it.
#[derive(Deserialize, JsonSchema)]
struct RouteKeys {
    reply: Option<Lazy<ReplyEntry>>,
    /// Given in turn. The last repeats.
    replies: Option<Lazy<Vec<ReplyEntry>>>,
}

parser!(pub MockEntries -> MocksSection, of::<Mapping<(), MockEntry>>(), |node, vars| {
    read(node, vars)
});
parser!(RouteEntry -> Route, route_schema(), |node, vars| route(node, vars));
parser!(Port -> u16, json!({"type": ["integer", "string"], "minimum": 1, "maximum": 65535}), |node, vars| {
    vars.text(node)?.parse().map(NonZeroU16::get).map_err(|_| {
        node.error_showing("port must be a whole number from 1 to 65535")
            .help("leave it out to get a free port")
    })
});
parser!(
    /// Names of variables, each with its value unless that is the mock's URL.
    Env -> Vec<(String, Option<String>)>,
    json!({"type": ["string", "array", "object"]}),
    |node, vars| {
        if node.is_mapping() {
            let entries = Mapping::<EnvName, Scalar>::read(node, vars)?.into_iter();
            return Ok(entries.map(|(name, value)| (name, Some(value))).collect());
        }
        let names = if node.is_list() { node.items()? } else { vec![node.clone()] };
        let named = |node: &Node| match node.text()?.contains('$') {
            true => Err(node
                .error("env takes the name of a variable, without a $")
                .help("write `env: API_URL`")),
            false => Ok((env_name(node)?, None)),
        };
        names.iter().map(named).collect()
    }
);

fn read(node: &Node, vars: &mut Variables) -> Result<MocksSection, FileError> {
    // Every address comes first, since a reply may link to any mock.
    let mut placed: Vec<(String, MockEntry, Address)> = Vec::new();
    for (key, value) in node.entries()? {
        let name = name(&key, &value)?;
        if placed.len() == MAX_MOCKS {
            return Err(key.error(format!("a project can have at most {MAX_MOCKS} mocks")));
        }
        let entry: MockEntry = from_node(&value, vars)?;
        let port = vars.resolve(&entry.port)?;
        let taken = placed.iter().find(|(.., address)| Some(address.port()) == port);
        if let (Some((other, ..)), Some(node)) = (taken, &entry.port) {
            return Err(node.error_showing(format!("the mock {other} has this port")));
        }
        let address = Address::new(port)
            .map_err(|error| key.error(format!("cannot listen on 127.0.0.1: {error}")))?;
        vars.save(&format!("mocks.{name}.url"), address.url().into());
        vars.save(&format!("mocks.{name}.port"), address.port().into());
        placed.push((name.to_owned(), entry, address));
    }
    let (mut mocks, mut env) = (Vec::new(), Vec::new());
    for (name, entry, address) in placed {
        let usual = format!("MOCK_{}_URL", name.to_uppercase().replace('-', "_"));
        for (variable, value) in vars.resolve(&entry.env)?.unwrap_or(vec![(usual, None)]) {
            env.push((variable, value.unwrap_or_else(|| address.url())));
        }
        let routes = vars.resolve(&entry.routes)?.unwrap_or_default();
        mocks.push(Mock::new(&name, address, routes, vars.resolve(&entry.fault)?.flatten()));
    }
    Ok(MocksSection { mocks: mocks.into_iter().collect(), env })
}

fn name<'a>(key: &'a Node, value: &Node) -> Result<&'a str, FileError> {
    let name = key.text()?;
    if matches!(name, "env" | "routes" | "port") && !value.is_mapping() {
        let help = "put it under a name, as in `mocks: { api: { env: API_URL, routes: [] } }`";
        return Err(key.error("this mock has no name").help(help));
    }
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(key
            .error("this cannot be the name of a mock")
            .help("use letters, digits, _ and -"));
    }
    Ok(name)
}

fn route(node: &Node, vars: &mut Variables) -> Result<Route, FileError> {
    for (key, _) in node.entries()? {
        if keys_of::<ReplyKeys>().contains(&key.text()?) {
            let help =
                "what is sent back goes under `reply`, and what a request must have under `when`";
            return Err(key
                .error_showing(format!("a route has no key {}", key.text()?))
                .help(help));
        }
    }
    node.fields(&[keys_of::<SelectorKeys>(), keys_of::<RouteKeys>()].concat())?.require("path")?;
    let RouteKeys { reply, replies } = from_lookup(node, vars, &|key| node.get(key))?;
    let selector = selector::read(node, vars)?;
    let replies = match (reply, replies) {
        (Some(_), Some(both)) => return Err(both.error("a route has a reply or replies, not both")),
        (Some(list), None) if list.is_list() => {
            return Err(list.error("reply is a list").help(
                "a sequence goes under `replies`, and a JSON array under `reply: { json: [] }`",
            ));
        }
        (Some(reply), None) => vec![reply.resolve(vars)?],
        (None, replies) => vars.resolve(&replies)?.unwrap_or_default(),
    };
    if replies.is_empty() {
        return Err(node
            .error("this route has no reply")
            .help("add `reply: { json: {} }`, or a list under `replies`"));
    }
    Ok(Route { selector, replies })
}

fn route_schema() -> Value {
    with(merged(of::<RouteKeys>(), of::<SelectorKeys>()), json!({"required": ["path"]}))
}
