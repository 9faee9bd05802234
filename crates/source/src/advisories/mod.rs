//! Matching packages against OSV records.

mod cvss;
mod export;

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

pub use self::export::read_export;
use crate::lock::Locked;
use crate::package::{Registry, items, words};
use crate::version::compare;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Unrated,
    Low,
    Moderate,
    High,
    Critical,
}

impl Severity {
    pub fn word(self) -> &'static str {
        ["unrated", "low", "moderate", "high", "critical"][self as usize]
    }
}

/// One flaw in one package, however many records describe it.
#[derive(Clone, Debug)]
pub struct Advisory {
    pub id: String,
    pub aliases: BTreeSet<String>,
    pub summary: String,
    pub severity: Severity,
    pub package: Locked,
    pub fixed_in: Option<String>,
}

pub struct Matcher<'a> {
    packages: HashMap<&'a str, Vec<&'a Locked>>,
    found: Vec<Advisory>,
}

impl<'a> Matcher<'a> {
    pub fn new(packages: &'a [Locked]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        packages.iter().for_each(|it| by_name.entry(it.name.as_str()).or_default().push(it));
        Self { packages: by_name, found: Vec::new() }
    }

    fn knows(&self, name: &str) -> bool {
        self.packages.contains_key(name)
            || self.packages.contains_key(&*Registry::Pypi.spelling(name))
    }

    pub fn add(&mut self, record: &Value) {
        let Some(id) = words(&record["id"]).filter(|_| record["withdrawn"].is_null()) else {
            return;
        };
        for affected in items(&record["affected"]) {
            // RustSec also keeps notices, as of a crate that is no longer maintained.
            if affected["database_specific"]["informational"].is_string() {
                continue;
            }
            let name = words(&affected["package"]["name"]).unwrap_or_default();
            let is_python = affected["package"]["ecosystem"] == Registry::Pypi.ecosystem();
            let name = if is_python { Registry::Pypi.spelling(name) } else { name.to_owned() };
            for package in self.packages.get(name.as_str()).cloned().unwrap_or_default() {
                if affected["package"]["ecosystem"] != package.registry.ecosystem() {
                    continue;
                }
                let Some(fixed_in) = affects(affected, package) else { continue };
                let aliases = items(&record["aliases"]).filter_map(words).chain([id]);
                self.merge(Advisory {
                    id: id.to_owned(),
                    aliases: aliases.map(str::to_owned).collect(),
                    summary: words(&record["summary"]).unwrap_or_default().to_owned(),
                    severity: severity(record, affected),
                    package: package.clone(),
                    fixed_in,
                });
            }
        }
    }

    fn merge(&mut self, mut new: Advisory) {
        let is_same = |old: &Advisory, new: &Advisory| {
            (&old.package.name, &old.package.version) == (&new.package.name, &new.package.version)
                && !old.aliases.is_disjoint(&new.aliases)
        };
        while let Some(index) = self.found.iter().position(|old| is_same(old, &new)) {
            let mut old = self.found.swap_remove(index);
            // The better-rated record speaks for both, in whichever order they are read.
            if (old.severity, &new.id) > (new.severity, &old.id) {
                std::mem::swap(&mut old, &mut new);
            }
            new.aliases.extend(old.aliases);
        }
        self.found.push(new);
    }

    /// The worst first.
    pub fn finish(mut self) -> Vec<Advisory> {
        self.found.sort_by_key(|it| {
            (std::cmp::Reverse(it.severity), it.package.name.clone(), it.id.clone())
        });
        self.found
    }
}

/// Some if the version is affected, with the release that fixes it if there is one.
fn affects(affected: &Value, package: &Locked) -> Option<Option<String>> {
    let order = |a: &str, b: &str| match (a, b) {
        (_, "0") => Some(Ordering::Greater),
        ("0", _) => Some(Ordering::Less),
        _ => compare(package.registry, a, b),
    };
    for range in items(&affected["ranges"]).filter(|range| range["type"] != "GIT") {
        let events = || {
            let members = items(&range["events"]).filter_map(|it| it.as_object()?.iter().next());
            members.filter_map(|(kind, version)| Some((kind.as_str(), version.as_str()?)))
        };
        let is_past = |(kind, version): &(&str, &str)| match order(&package.version, version) {
            Some(Ordering::Equal) => *kind != "last_affected",
            other => other == Some(Ordering::Greater),
        };
        let by_version = |a: &(&str, &str), b: &(&str, &str)| {
            let ties = || (a.0 == "introduced").cmp(&(b.0 == "introduced"));
            order(a.1, b.1).unwrap_or(Ordering::Equal).then_with(ties)
        };
        if events().filter(is_past).max_by(by_version).is_some_and(|it| it.0 == "introduced") {
            let fixes = events().filter(|event| event.0 == "fixed" && !is_past(event));
            return Some(fixes.min_by(by_version).map(|event| event.1.to_owned()));
        }
    }
    let mut listed = items(&affected["versions"]).filter_map(words);
    listed
        .any(|it| {
            it == package.version
                || compare(package.registry, it, &package.version) == Some(Ordering::Equal)
        })
        .then_some(None)
}

fn severity(record: &Value, affected: &Value) -> Severity {
    let labels = [
        &record["database_specific"],
        &affected["database_specific"],
        &affected["ecosystem_specific"],
    ];
    let label = labels.into_iter().find_map(|it| words(&it["severity"])).unwrap_or_default();
    let vectors = items(&record["severity"]).chain(items(&affected["severity"]));
    let score = vectors.filter_map(|it| cvss::base_score(it["score"].as_str()?)).reduce(f64::max);
    match (label.to_ascii_lowercase().as_str(), score) {
        _ if words(&record["id"]).is_some_and(|id| id.starts_with("MAL-")) => Severity::Critical,
        ("critical", _) | ("", Some(9.0..)) => Severity::Critical,
        ("high", _) | ("", Some(7.0..)) => Severity::High,
        ("moderate" | "medium", _) | ("", Some(4.0..)) => Severity::Moderate,
        ("low", _) | ("", Some(_)) => Severity::Low,
        _ => Severity::Unrated,
    }
}
