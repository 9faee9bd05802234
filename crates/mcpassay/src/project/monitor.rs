//! The project file's keys for monitor.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use mcpassay_gates::latency::ChosenCall;
use serde_json::{Value, json};

use super::entry;
use super::latency::{calls, calls_schema, paths, value};
use super::schema::{amount, fields, list, mapping, one_of, scalar, text};
use super::sections::{Loading, Section};
use super::servers::keyword;
use crate::cli::args::duration;
use crate::cli::values::{count, ratio, span};
use crate::commands::monitor::webhook::{Form, Webhook};
use crate::commands::monitor::{listen, settings};
use crate::files::{FileError, Node, Variables};

pub(super) const SECTIONS: &[Section] = &[Section { key: "monitor", read, schema }];

const KEYS: [&str; 13] = [
    "servers",
    "calls",
    "scenarios",
    "interval",
    "db",
    "retention",
    "listen",
    "webhooks",
    "alert_after",
    "recover_after",
    "max_p95",
    "max_ratio",
    "floor",
];
const WEBHOOK_KEYS: [&str; 3] = ["url", "format", "headers"];
const FORMS: [(&str, Form); 2] = [("json", Form::Json), ("slack", Form::Slack)];

#[derive(Clone, Debug, Default)]
pub struct MonitorSection {
    pub servers: Vec<String>,
    calls: Vec<ChosenCall>,
    scenarios: Vec<PathBuf>,
    /// What some servers are probed with, in place of `calls` and `scenarios`.
    own: BTreeMap<String, Own>,
    pub interval: Option<Duration>,
    pub db: Option<PathBuf>,
    pub retention: Option<Duration>,
    pub listen: Option<SocketAddr>,
    /// Expanded only by the monitor, so that no other command needs their secrets.
    webhooks: Vec<Node>,
    pub alert_after: Option<usize>,
    pub recover_after: Option<usize>,
    pub max_p95: Option<Duration>,
    pub max_ratio: Option<f64>,
    pub floor: Option<Duration>,
}

#[derive(Clone, Debug)]
struct Own {
    calls: Option<Vec<ChosenCall>>,
    scenarios: Option<Vec<PathBuf>>,
}

impl MonitorSection {
    pub(crate) fn calls_of(&self, server: Option<&str>) -> Vec<ChosenCall> {
        let own = server.and_then(|server| self.own.get(server)?.calls.as_ref());
        own.unwrap_or(&self.calls).clone()
    }

    pub(crate) fn scenarios_of(&self, server: Option<&str>) -> &[PathBuf] {
        let own = server.and_then(|server| self.own.get(server)?.scenarios.as_ref());
        own.unwrap_or(&self.scenarios)
    }

    pub(crate) fn webhooks(&self, mut vars: Variables) -> Result<Vec<Webhook>, FileError> {
        self.webhooks.iter().map(|node| webhook(node, &mut vars)).collect()
    }
}

fn read(Loading { project, vars, .. }: &mut Loading, node: &Node) -> Result<(), FileError> {
    let (section, folder) = (node.fields(&KEYS)?, project.folder());
    let (mut servers, mut own) = (Vec::new(), BTreeMap::new());
    for item in section.items("servers")? {
        let keys = item.is_mapping().then(|| item.fields(&["server", "calls", "scenarios"]));
        let keys = keys.transpose()?;
        let named = keys.as_ref().map_or(Ok(item), |keys| keys.require("server"))?;
        let (name, known) = (vars.text(&named)?, project.server_names());
        if !known.contains(&name.as_str()) {
            return Err(named.unknown("server", &known));
        }
        if let Some(keys) = keys {
            let calls = keys.get("calls").map(|_| calls(&keys, vars)).transpose()?;
            let scenarios = keys.get("scenarios").map(|_| paths(&keys, "scenarios", vars, &folder));
            own.insert(name.clone(), Own { calls, scenarios: scenarios.transpose()? });
        }
        servers.push(name);
    }
    let webhooks = section.items("webhooks")?;
    for webhook in webhooks.iter().filter(|webhook| webhook.scalar().is_none()) {
        webhook.fields(&WEBHOOK_KEYS)?.require("url")?;
    }
    project.monitor = MonitorSection {
        servers,
        calls: calls(&section, vars)?,
        scenarios: paths(&section, "scenarios", vars, &folder)?,
        own,
        interval: value(&section, "interval", vars, duration)?,
        db: value(&section, "db", vars, |path| Ok(folder.join(path)))?,
        retention: value(&section, "retention", vars, settings::age)?,
        listen: value(&section, "listen", vars, listen::address)?,
        webhooks,
        alert_after: value(&section, "alert_after", vars, count::<1>)?,
        recover_after: value(&section, "recover_after", vars, count::<1>)?,
        max_p95: value(&section, "max_p95", vars, span)?,
        max_ratio: value(&section, "max_ratio", vars, ratio)?,
        floor: value(&section, "floor", vars, span)?,
    };
    Ok(())
}

/// A URL alone, or `{ url, format, headers }`.
fn webhook(node: &Node, vars: &mut Variables) -> Result<Webhook, FileError> {
    if node.scalar().is_some() {
        let url = entry::url(node, &vars.text(node)?)?;
        return Ok(Webhook { url, form: None, headers: Vec::new() });
    }
    let keys = node.fields(&WEBHOOK_KEYS)?;
    let mut webhook = webhook(&keys.require("url")?, vars)?;
    if let Some(form) = keys.get("format") {
        webhook.form = Some(keyword(&form, &vars.text(&form)?, "format", &FORMS)?);
    }
    for (name, value) in keys.entries("headers")? {
        let value = entry::header_value(&value, &vars.text(&value)?)?;
        webhook.headers.push((entry::header_name(&name)?, value));
    }
    Ok(webhook)
}

fn schema() -> Value {
    let calls = calls_schema("The calls of each probe.");
    let scenarios =
        list("Files or folders of scenarios for each probe.", json!({"type": "string"}));
    let or_name = |key: &str, mut long: Value| {
        long["required"] = json!([key]);
        json!({"anyOf": [{"type": "string"}, long]})
    };
    let server = json!({"server": text("Its name."), "calls": calls, "scenarios": scenarios});
    let server = or_name("server", fields("A server with calls or scenarios of its own.", server));
    let webhook = json!({
        "url": text("Where to post."),
        "format": one_of("The default is json, or slack for a URL of Slack's.", FORMS.map(|(word, _)| word)),
        "headers": mapping("Sent with each alert.", scalar()),
    });
    fields(
        "What `monitor` probes, and when it alerts.",
        json!({
            "servers": list("The servers to probe. The default is all.", server),
            "calls": calls,
            "scenarios": scenarios,
            "interval": amount("The time between two probes of a server. The default is 60s."),
            "db": text("The history. The default is .mcpassay/monitor.db."),
            "retention": text("How long probes are kept. The default is 30d."),
            "listen": amount("Serve /metrics and /healthz on this port of loopback, or at ADDRESS:PORT."),
            "webhooks": list("Where alerts go.", or_name("url", fields("A webhook.", webhook))),
            "alert_after": amount("Bad probes in a row before an alert. The default is 3."),
            "recover_after": amount("Good probes in a row before a recovery. The default is 2."),
            "max_p95": text("Alert on a p95 above this, such as 800ms."),
            "max_ratio": amount("Alert on a p95 above this many times the baseline. The default is 2.5."),
            "floor": amount("Ignore differences from the baseline under this. The default is 20ms."),
        }),
    )
}
