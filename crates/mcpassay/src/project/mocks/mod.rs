//! The project file's `mocks`: stubs that stand in for the HTTP APIs behind a server.

mod replies;
mod schema;

use std::num::NonZeroU16;

use mcpassay_gates::mock::{Address, Mock, Mocks, Route};

pub use self::replies::fault;
pub use self::schema::fault as fault_schema;
use super::entry;
use super::sections::{Loading, Section};
use crate::files::{Fields, FileError, Node, Variables};

pub(super) const SECTIONS: &[Section] = &[Section { key: "mocks", read, schema: schema::mocks }];

const MOST_MOCKS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct MocksSection {
    /// They have their addresses, but answer only once they are started.
    pub mocks: Mocks,
    /// What a server that we start is given, so that it finds them.
    pub env: Vec<(String, String)>,
}

fn read(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    // Every address comes first, since a reply may link to any mock.
    let mut placed: Vec<(String, Fields, Address)> = Vec::new();
    for (key, value) in node.entries()? {
        let name = name(&key, &value)?;
        if placed.len() == MOST_MOCKS {
            return Err(key.error(format!("a project can have at most {MOST_MOCKS} mocks")));
        }
        let fields = value.fields(&["env", "port", "routes", "fault"])?;
        let port = fields.get("port").map(|node| port(&node, vars)).transpose()?;
        if let Some((other, ..)) = placed.iter().find(|(.., taken)| Some(taken.port()) == port) {
            return Err(fields
                .require("port")?
                .error_showing(format!("the mock {other} has this port")));
        }
        let address = Address::new(port)
            .map_err(|error| key.error(format!("cannot listen on 127.0.0.1: {error}")))?;
        vars.save(&format!("mocks.{name}.url"), address.url().into());
        vars.save(&format!("mocks.{name}.port"), address.port().into());
        placed.push((name.to_owned(), fields, address));
    }
    let mut mocks = Vec::new();
    for (name, fields, address) in placed {
        project.mocks.env.extend(environment(&name, &fields, &address.url(), vars)?);
        let routes = fields.items("routes")?;
        let routes = routes.iter().map(|node| route(node, vars)).collect::<Result<_, _>>()?;
        let fault = fields.get("fault").map(|node| fault(&node, vars)).transpose()?.flatten();
        mocks.push(Mock::new(&name, address, routes, fault));
    }
    project.mocks.mocks = mocks.into_iter().collect();
    Ok(())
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

fn port(node: &Node, vars: &mut Variables) -> Result<u16, FileError> {
    vars.text(node)?.parse().map(NonZeroU16::get).map_err(|_| {
        node.error_showing("port must be a whole number from 1 to 65535")
            .help("leave it out to get a free port")
    })
}

fn environment(
    name: &str,
    fields: &Fields,
    url: &str,
    vars: &mut Variables,
) -> Result<Vec<(String, String)>, FileError> {
    let Some(env) = fields.get("env") else {
        let name = format!("MOCK_{}_URL", name.to_uppercase().replace('-', "_"));
        return Ok(vec![(name, url.to_owned())]);
    };
    if env.is_mapping() {
        let entries = env.entries()?;
        return entries
            .iter()
            .map(|(key, value)| Ok((entry::env_name(key)?, vars.text(value)?)))
            .collect();
    }
    let names = if env.is_list() { env.items()? } else { vec![env] };
    let named = names.iter().map(|node| {
        if node.text()?.contains('$') {
            return Err(node
                .error("env takes the name of a variable, without a $")
                .help("write `env: API_URL`"));
        }
        Ok((entry::env_name(node)?, url.to_owned()))
    });
    named.collect()
}

fn route(node: &Node, vars: &mut Variables) -> Result<Route, FileError> {
    for (key, _) in node.entries()? {
        if replies::REPLY_KEYS.contains(&key.text()?) {
            let help =
                "what is sent back goes under `reply`, and what a request must have under `when`";
            return Err(key
                .error_showing(format!("a route has no key {}", key.text()?))
                .help(help));
        }
    }
    let fields = node.fields(&["method", "path", "query", "when", "reply", "replies"])?;
    fields.require("path")?;
    let replies = match (fields.get("reply"), fields.get("replies")) {
        (Some(_), Some(both)) => return Err(both.error("a route has a reply or replies, not both")),
        (Some(list), None) if list.is_list() => {
            return Err(list.error("reply is a list").help(
                "a sequence goes under `replies`, and a JSON array under `reply: { json: [] }`",
            ));
        }
        (Some(reply), None) => vec![reply],
        (None, _) => fields.items("replies")?,
    };
    if replies.is_empty() {
        return Err(node
            .error("this route has no reply")
            .help("add `reply: { json: {} }`, or a list under `replies`"));
    }
    Ok(Route {
        selector: replies::selector(&fields, vars)?,
        replies: replies.iter().map(|node| replies::reply(node, vars)).collect::<Result<_, _>>()?,
    })
}
