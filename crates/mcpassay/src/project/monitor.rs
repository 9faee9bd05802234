//! The `monitor` section of the project file.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use mcpassay_config::parsers::{
    FilePath, Headers, HttpUrl, Ratio, Seconds, Text, TimeSpan, keyword,
};
use mcpassay_config::schema::{amount, choice, string};
use mcpassay_config::{FileError, Lazy, Parser, ShortOr, Variables, parser, values};
use mcpassay_engine::chosen_call::{CallEntry, ChosenCall};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::commands::monitor::webhook::{Form, Webhook};
use crate::commands::monitor::{listen, settings};

const FORMS: [(&str, Form); 2] = [("json", Form::Json), ("slack", Form::Slack)];

/// What `monitor` probes, and when it alerts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MonitorSection {
    /// The servers to probe. The default is all.
    #[serde(rename = "servers", with = "Vec::<ShortOr<ProbedServer>>")]
    entries: Vec<ProbedServer>,
    /// The name of each of `entries`.
    #[serde(skip)]
    pub servers: Vec<String>,
    /// The calls of each probe.
    #[serde(with = "Vec::<CallEntry>")]
    calls: Vec<ChosenCall>,
    /// Files or folders of scenarios for each probe.
    #[serde(with = "Vec::<FilePath>")]
    scenarios: Vec<PathBuf>,
    /// The time between two probes of a server. The default is 60s.
    #[serde(with = "Seconds")]
    pub interval: Option<Duration>,
    /// The history. The default is .mcpassay/monitor.db.
    #[serde(with = "FilePath")]
    pub db: Option<PathBuf>,
    /// How long probes are kept. The default is 30d.
    #[serde(with = "Retention")]
    pub retention: Option<Duration>,
    /// Serve /metrics and /healthz on this port of loopback, or at ADDRESS:PORT.
    #[serde(with = "Address")]
    pub listen: Option<SocketAddr>,
    /// Where alerts go.
    #[serde(with = "Vec::<ShortOr<WebhookEntry>>")]
    webhooks: Vec<WebhookEntry>,
    /// Bad probes in a row before an alert. The default is 3.
    #[serde(with = "Probes")]
    pub alert_after: Option<usize>,
    /// Good probes in a row before a recovery. The default is 2.
    #[serde(with = "Probes")]
    pub recover_after: Option<usize>,
    /// Alert on a p95 above this, such as 800ms.
    #[serde(with = "TimeSpan")]
    pub max_p95: Option<Duration>,
    /// Alert on a p95 above this many times the baseline. The default is 2.5.
    #[serde(with = "Ratio")]
    pub max_ratio: Option<f64>,
    /// Ignore differences from the baseline under this. The default is 20ms.
    #[serde(with = "TimeSpan")]
    pub floor: Option<Duration>,
}

/// A server with calls or scenarios of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct ProbedServer {
    /// Its name.
    server: Lazy<Text>,
    /// The calls of each probe.
    #[serde(default, with = "Vec::<CallEntry>")]
    calls: Option<Vec<ChosenCall>>,
    /// Files or folders of scenarios for each probe.
    #[serde(default, with = "Vec::<FilePath>")]
    scenarios: Option<Vec<PathBuf>>,
}

/// A webhook.
// Read only by the monitor, so that no other command needs its secrets.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct WebhookEntry {
    /// Where to post.
    url: Lazy<HttpUrl>,
    /// The default is json, or slack for a URL of Slack's.
    format: Option<Lazy<Format>>,
    /// Sent with each alert.
    headers: Option<Lazy<Headers>>,
}

parser!(Retention -> Duration, string(), flag = settings::age);
parser!(Address -> SocketAddr, amount(), flag = listen::address);
parser!(Probes -> usize, amount(), flag = values::count::<1>);
parser!(Format -> Form, choice(FORMS.map(|(word, _)| word)), |node, vars| {
    keyword(node, &vars.text(node)?, "format", FORMS)
});

impl MonitorSection {
    /// Fills in `servers`, each of which must be one of the project's.
    pub(super) fn choose_servers(
        &mut self,
        known: &[&str],
        vars: &mut Variables,
    ) -> Result<(), FileError> {
        for ProbedServer { server, .. } in &self.entries {
            let name = Some(server.resolve(vars)?).filter(|name| known.contains(&name.as_str()));
            self.servers.push(name.ok_or_else(|| server.unknown("server", known))?);
        }
        Ok(())
    }

    fn entries_of(&self, server: Option<&str>) -> impl Iterator<Item = &ProbedServer> {
        let named = self.servers.iter().zip(&self.entries).rev();
        named.filter(move |(name, _)| Some(name.as_str()) == server).map(|(_, entry)| entry)
    }

    pub(crate) fn calls_of(&self, server: Option<&str>) -> Vec<ChosenCall> {
        self.entries_of(server).find_map(|it| it.calls.as_ref()).unwrap_or(&self.calls).clone()
    }

    pub(crate) fn scenarios_of(&self, server: Option<&str>) -> &[PathBuf] {
        self.entries_of(server).find_map(|it| it.scenarios.as_ref()).unwrap_or(&self.scenarios)
    }

    pub(crate) fn webhooks(&self, mut vars: Variables) -> Result<Vec<Webhook>, FileError> {
        let resolve = |entry: &WebhookEntry| {
            Ok(Webhook {
                url: entry.url.resolve(&mut vars)?,
                form: vars.resolve(&entry.format)?,
                headers: vars.resolve(&entry.headers)?.unwrap_or_default(),
            })
        };
        self.webhooks.iter().map(resolve).collect()
    }
}
