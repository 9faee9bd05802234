//! Whether an HTTP server's health route shows that its upstream is down.

use std::time::Duration;

use mcpassay_engine::Run;
use mcpassay_engine::prelude::*;
use mcpassay_source::Pattern;
use mcpassay_wire::http::{Connector, Method, RequestHead};

use crate::audit::AuditGate;

pub const USUAL_PATHS: [&str; 7] =
    ["/health", "/healthz", "/ready", "/readyz", "/health/ready", "/healthcheck", "/status"];
const WAIT_LIMIT: Duration = Duration::from_secs(3);
/// A route may answer from a check that it repeats now and then.
const LOOKS: u32 = 5;
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

static UNWELL: Pattern = Pattern::new(
    r"(?i)degraded|unhealthy|\bdown\b|unavailable|unreachable|fail|error|false|not.ready",
);

pub enum Health {
    NoRoute(Vec<String>),
    /// With what the route said during the outage.
    Shows(String),
    Hides(String),
}

pub async fn watch(run: &Run, outage: impl Future<Output = ()>) -> Option<Health> {
    let endpoint = run.server.target().endpoint()?;
    let connector = Connector::new(run.server.options().trust.clone());
    let get = async |path: &str| {
        let mut url = endpoint.url.clone();
        url.set_path(path);
        url.set_query(None);
        let headers = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let reply = connector
            .fetch(&RequestHead::new(Method::GET, &url, headers), "", WAIT_LIMIT, 1 << 20)
            .await
            .ok()?;
        Some((
            reply.status,
            text::shorten(&String::from_utf8_lossy(&reply.body), 2000).into_owned(),
        ))
    };
    let paths = run
        .plan
        .gate::<AuditGate>()
        .health
        .clone()
        .map_or_else(|| USUAL_PATHS.map(String::from).to_vec(), |path| vec![path]);
    let mut routes = Vec::new();
    for path in &paths {
        routes.extend(
            get(path).await.filter(|(status, _)| *status == 200).map(|(_, body)| (path, body)),
        );
    }
    if routes.is_empty() {
        return Some(Health::NoRoute(paths));
    }
    outage.await;
    let mut last = String::new();
    for _ in 0..LOOKS {
        for (path, well) in &routes {
            let Some((status, body)) = get(path).await else {
                return Some(Health::Hides(format!("GET {path} got no answer")));
            };
            last = format!("GET {path} answered {status}: {}", text::shorten(&body, 200));
            if status != 200 || UNWELL.all(&body).count() > UNWELL.all(well).count() {
                return Some(Health::Shows(last));
            }
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    Some(Health::Hides(last))
}
