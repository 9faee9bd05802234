//! Known advisories: from an export that was read beforehand, or from OSV's API.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcpassay_engine::Run;
use mcpassay_engine::prelude::*;
use mcpassay_source::advisories::Matcher;
use mcpassay_source::lock::Locked;
use mcpassay_source::package::{Registry, items};
use mcpassay_wire::http::{Connector, Method, RequestHead};
use url::Url;

use super::source::{Advisories, Source};
use crate::audit::AuditGate;

const QUERIES_PER_BATCH: usize = 1000;
const MAX_PAGES: usize = 20;
const MAX_RECORDS: usize = 2000;
const AT_ONCE: usize = 8;
const MAX_REPLY_BYTES: usize = 16 << 20;

pub async fn advisories(run: &Run, source: &Source) -> Result<Advisories, String> {
    let Some(base) = &run.plan.gate::<AuditGate>().online else {
        let help = "there is no advisory data: give an OSV export with --advisories PATH, or pass --online";
        return source.exported.clone().ok_or_else(|| help.to_owned());
    };
    run.step("asking OSV for advisories");
    let options = run.server.options();
    let mut trust = options.trust.clone();
    // `--insecure` is about the server under test.
    trust.insecure = false;
    let api = Api { connector: Connector::new(trust), base, timeout: options.timeout };
    let found = api.advisories(&source.dependencies.packages).await;
    found.map_err(|problem| {
        format!("OSV could not be asked, since {problem}; try again, or use --advisories PATH")
    })
}

struct Api<'a> {
    connector: Connector,
    base: &'a Url,
    timeout: Duration,
}

impl Api<'_> {
    async fn advisories(&self, packages: &[Locked]) -> Result<Advisories, String> {
        let mut ids = BTreeSet::new();
        for batch in packages.chunks(QUERIES_PER_BATCH) {
            ids.extend(self.ids(batch).await?);
        }
        if ids.len() > MAX_RECORDS {
            return Err(format!("it names more than the limit of {MAX_RECORDS} records"));
        }
        let records =
            stream::iter(&ids).map(|id| self.ask(Method::GET, vec!["vulns", id], String::new()));
        let mut matcher = Matcher::new(packages);
        let mut records = records.buffered(AT_ONCE);
        while let Some(record) = records.try_next().await? {
            matcher.add(&record);
        }
        let origin = format!("OSV's API at {}", self.base.host_str().unwrap_or_default());
        Ok(Advisories { found: matcher.finish(), origin, lacking: Vec::new() })
    }

    async fn ids(&self, packages: &[Locked]) -> Result<Vec<String>, String> {
        let query = |it: &Locked| {
            let version = if it.registry == Registry::Go {
                it.version.trim_start_matches('v')
            } else {
                &it.version
            };
            json!({"package": {"name": it.name, "ecosystem": it.registry.ecosystem()}, "version": version})
        };
        let (mut queries, mut ids): (Vec<_>, Vec<_>) =
            (packages.iter().map(query).collect(), Vec::new());
        for _ in 0..MAX_PAGES {
            let reply = self
                .ask(Method::POST, vec!["querybatch"], json!({"queries": queries}).to_string())
                .await?;
            if items(&reply["results"]).count() != queries.len() {
                return Err("its reply does not have a result for each query".to_owned());
            }
            let mut unfinished = Vec::new();
            for (mut query, result) in queries.into_iter().zip(items(&reply["results"])) {
                ids.extend(
                    items(&result["vulns"]).filter_map(|it| it["id"].as_str().map(str::to_owned)),
                );
                if result["next_page_token"].as_str().is_some_and(|token| !token.is_empty()) {
                    query["page_token"] = result["next_page_token"].clone();
                    unfinished.push(query);
                }
            }
            if unfinished.is_empty() {
                return Ok(ids);
            }
            queries = unfinished;
        }
        Err(format!("its results go on past the limit of {MAX_PAGES} pages"))
    }

    async fn ask(&self, verb: Method, steps: Vec<&str>, body: String) -> Result<Value, String> {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(steps);
        }
        let head = RequestHead::new(verb, &url, [("content-type", "application/json")]);
        let reply = self.connector.fetch(&head, body, self.timeout, MAX_REPLY_BYTES).await;
        let reply = reply.map_err(|error| error.to_string())?;
        match reply.json() {
            _ if !reply.is_success() => Err(format!("it answered with status {}", reply.status)),
            json if json.is_object() => Ok(json),
            _ => Err("its reply is not a JSON object".to_owned()),
        }
    }
}
