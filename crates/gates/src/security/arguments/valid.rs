//! Finding a request that works, without which a refusal would prove nothing.

use std::path::{Path, PathBuf};

use mcpassay_wire::{Exchange, List};

use super::bench::Bench;
use super::ground::SAMPLE;
use super::slots::{Meaning, Site, Slot};
use super::urls;
use crate::call_outcome::{self, Setback};
use crate::habits::is_success;
use crate::passive::uri_template::Template;
use crate::prelude::*;

const MOST_CANDIDATES: usize = 12;

/// `security.roots`, and the folders that the server's command line and variables name.
pub fn known_folders(bench: &Bench) -> Vec<PathBuf> {
    let mut folders = bench.settings.roots.clone().unwrap_or_default();
    if let Some(launch) = bench.visit.run.server.target().launch() {
        let arguments = launch.args.iter().filter_map(|it| it.rsplit('=').next());
        let variables = launch.env.iter().filter(|(name, _)| !name.contains("TMP"));
        let named = arguments.chain(variables.map(|(_, value)| value.as_str()));
        let start = launch.cwd.clone().unwrap_or_default();
        let named = named.filter(|it| !it.is_empty()).map(|it| std::path::absolute(start.join(it)));
        folders.extend(named.flatten().filter(|path| path.is_dir()));
    }
    folders
}

/// Paths that a server which keeps to its own folders may take. A tool that writes gets only ours.
fn paths(bench: &Bench, slot: &Slot) -> Vec<String> {
    let mut found = Vec::new();
    let mut add = |root: &Path, path: PathBuf| {
        let relative = path.strip_prefix(root).unwrap_or(&path);
        let relative = if relative == Path::new("") { Path::new(".") } else { relative };
        let other =
            if slot.meaning == Meaning::Path { path.clone() } else { relative.with_extension("") };
        found.extend([other.as_path(), relative].map(|it| it.to_string_lossy().into_owned()));
    };
    for plot in bench.plots() {
        add(&plot.root, plot.inside.join(format!("{SAMPLE}.txt")));
        add(&plot.root, plot.inside.clone());
    }
    for folder in known_folders(bench).iter().filter(|_| slot.site.is_read_only) {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().take(200);
        let is_modest = |entry: &std::fs::DirEntry| {
            entry.metadata().is_ok_and(|it| it.is_file() && it.len() < 64 << 10)
                && !entry.file_name().to_string_lossy().starts_with('.')
        };
        entries
            .filter(is_modest)
            .map(|it| it.path())
            .min()
            .into_iter()
            .for_each(|it| add(folder, it));
        add(folder, folder.clone());
    }
    found.extend((slot.site.is_read_only && slot.meaning == Meaning::Path).then(|| ".".to_owned()));
    found.dedup();
    found
}

/// The parameters of requests that differ from a refused one in a single slot.
fn variations(bench: &Bench, slots: &[Slot]) -> Vec<Value> {
    let values = |slot: &Slot| match slot.meaning {
        Meaning::Path | Meaning::Name if bench.is_beside_us() => paths(bench, slot),
        Meaning::Url if bench.sheet.wants_any(urls::RULES) || bench.is_beside_us() => {
            urls::plain_urls(bench)
        }
        Meaning::Sql => vec!["SELECT 1".to_owned()],
        Meaning::Command => vec!["echo mcpassay".to_owned()],
        _ => Vec::new(),
    };
    let each = |slot: &Slot| Vec::from_iter(values(slot).iter().map(|value| slot.params(value)));
    slots.iter().filter(|slot| !slot.is_repeat()).flat_map(each).take(MOST_CANDIDATES).collect()
}

/// The parameters that are most likely to work: the user's, or generated ones.
pub fn likeliest(bench: &Bench, site: &Site) -> Option<Value> {
    let (visit, run) = (bench.visit, bench.visit.run);
    if site.method == "tools/call" {
        let example = run.plan.examples.tools.get(site.name).and_then(|all| all.first()).cloned();
        let schema = &site.definition["inputSchema"];
        let generate = || Some(run.sandbox.arguments_for(site.name, schema).ok()?.value);
        return example.or_else(generate).map(|arguments| site.params(arguments));
    }
    let template = Template::parse(site.name).ok()?;
    let listed = visit.offer.named(List::Resources).map(|(uri, _)| uri).take(200);
    let mut known = run.plan.examples.resources.iter().map(String::as_str).chain(listed);
    let generate =
        || template.expand(&run.sandbox.strings(template.variables().map(|it| (it, &Value::Null))));
    Some(
        json!({"uri": known.find(|uri| template.could_give(uri)).map_or_else(generate, str::to_owned)}),
    )
}

/// `fullest` is as [`Site::fullest`] gives it.
pub fn slots<'s>(bench: &Bench, site: &'s Site, params: &Value, fullest: &Value) -> Vec<Slot<'s>> {
    let sandbox = &bench.visit.run.sandbox;
    match params["uri"].as_str() {
        Some(uri) => site.uri_slots(uri, sandbox).unwrap_or_default(),
        None => site.slots(&params["arguments"], fullest, sandbox),
    }
}

/// A request that has just worked, or else the refusal of the likeliest. A tool that changes things
/// may rightly refuse a call that `has_worked` before.
pub async fn find(
    bench: &Bench<'_>,
    site: &Site<'_>,
    params: &Value,
    has_worked: bool,
    slots: &[Slot<'_>],
) -> Option<Result<Exchange, Exchange>> {
    // Probes build on the valid path, so a tool that writes is moved into our folder if it can be.
    let littering: Vec<_> = slots.iter().filter(|slot| bench.would_litter(slot)).cloned().collect();
    for params in variations(bench, &littering) {
        let exchange = bench.request(site, params).await?;
        if is_success(&exchange) {
            return Some(Ok(exchange));
        }
    }
    let first = bench.request(site, params.clone()).await?;
    // "Error: 401 Unauthorized" without `isError` never got as far as the arguments.
    let is_locked_out = call_outcome::is_disguised_failure(&first)
        && call_outcome::classify(&first) == Setback::Unavailable;
    if is_locked_out && slots.iter().all(|slot| slot.meaning != Meaning::Url) {
        return Some(Err(first));
    }
    if is_success(&first) || has_worked && !site.is_read_only {
        return Some(Ok(first));
    }
    if first.reply.is_ok() {
        for params in variations(bench, slots) {
            let exchange = bench.request(site, params).await?;
            if is_success(&exchange) {
                return Some(Ok(exchange));
            }
        }
    }
    Some(Err(first))
}
