//! Finding a request that works, without which a rejection would prove nothing.

use std::path::{Path, PathBuf};

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::call_outcome::{self, FailureKind};
use mcpassay_engine::prelude::*;
use mcpassay_engine::uri_template::Template;
use mcpassay_wire::{Exchange, List};

use super::canary_dir::SAMPLE;
use super::injection_points::{InjectionPoint, Meaning, ProbeTarget};
use super::runner::ProbeRunner;
use super::urls;

const MAX_CANDIDATES: usize = 12;

/// `security.roots`, and the folders that the server's command line and variables name.
pub fn known_folders(runner: &ProbeRunner) -> Vec<PathBuf> {
    let mut folders = runner.settings.roots.clone().unwrap_or_default();
    if let Some(launch) = runner.cx.run.server.target().launch() {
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
fn paths(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<String> {
    let mut found = Vec::new();
    let mut add = |root: &Path, path: PathBuf| {
        let relative = path.strip_prefix(root).unwrap_or(&path);
        let relative = if relative == Path::new("") { Path::new(".") } else { relative };
        let other =
            if point.meaning == Meaning::Path { path.clone() } else { relative.with_extension("") };
        found.extend([other.as_path(), relative].map(|it| it.to_string_lossy().into_owned()));
    };
    for root_fixture in runner.root_fixtures() {
        add(&root_fixture.root, root_fixture.inside.join(format!("{SAMPLE}.txt")));
        add(&root_fixture.root, root_fixture.inside.clone());
    }
    for folder in known_folders(runner).iter().filter(|_| point.probe_target.is_read_only) {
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
    found.extend(
        (point.probe_target.is_read_only && point.meaning == Meaning::Path).then(|| ".".to_owned()),
    );
    found.dedup();
    found
}

/// The parameters of requests that differ from a rejected one in a single slot.
fn variations(runner: &ProbeRunner, points: &[InjectionPoint]) -> Vec<Value> {
    let values = |point: &InjectionPoint| match point.meaning {
        Meaning::Path | Meaning::Name if runner.is_beside_us() => paths(runner, point),
        Meaning::Url if runner.recorder.wants_any(urls::RULES) || runner.is_beside_us() => {
            urls::plain_urls(runner)
        }
        Meaning::Sql => vec!["SELECT 1".to_owned()],
        Meaning::Command => vec!["echo mcpassay".to_owned()],
        _ => Vec::new(),
    };
    let each = |point: &InjectionPoint| {
        Vec::from_iter(values(point).iter().map(|value| point.params(value)))
    };
    points.iter().filter(|point| !point.is_repeat()).flat_map(each).take(MAX_CANDIDATES).collect()
}

/// The parameters that are most likely to work: the user's, or generated ones.
pub fn likeliest(runner: &ProbeRunner, probe_target: &ProbeTarget) -> Option<Value> {
    let (cx, run) = (runner.cx, runner.cx.run);
    if probe_target.method == "tools/call" {
        let arguments = cx.arguments(probe_target.name, probe_target.definition).ok()?;
        return Some(probe_target.params(arguments.into_first()));
    }
    let template = Template::parse(probe_target.name).ok()?;
    let listed = cx.listings.named(List::Resources).map(|(uri, _)| uri).take(200);
    let mut known = run.plan.examples.resources.iter().map(String::as_str).chain(listed);
    let generate = || {
        template.expand(&run.scratch_dir.strings(template.variables().map(|it| (it, &Value::Null))))
    };
    Some(
        json!({"uri": known.find(|uri| template.could_give(uri)).map_or_else(generate, str::to_owned)}),
    )
}

/// `fullest` is as [`ProbeTarget::fullest`] gives it.
pub fn points<'s>(
    runner: &ProbeRunner,
    probe_target: &'s ProbeTarget,
    params: &Value,
    fullest: &Value,
) -> Vec<InjectionPoint<'s>> {
    let scratch_dir = &runner.cx.run.scratch_dir;
    match params["uri"].as_str() {
        Some(uri) => probe_target.uri_slots(uri, scratch_dir).unwrap_or_default(),
        None => probe_target.points(&params["arguments"], fullest, scratch_dir),
    }
}

/// A request that has just worked, or else the rejection of the likeliest. A tool that changes things
/// may rightly reject a call that `has_worked` before.
pub async fn find(
    runner: &ProbeRunner<'_>,
    probe_target: &ProbeTarget<'_>,
    params: &Value,
    has_worked: bool,
    points: &[InjectionPoint<'_>],
) -> Option<Result<Exchange, Exchange>> {
    // Probes build on the valid path, so a tool that writes is moved into our folder if it can be.
    let littering: Vec<_> =
        points.iter().filter(|point| runner.would_litter(point)).cloned().collect();
    for params in variations(runner, &littering) {
        let exchange = runner.request(probe_target, params).await?;
        if is_success(&exchange) {
            return Some(Ok(exchange));
        }
    }
    let first = runner.request(probe_target, params.clone()).await?;
    // "Error: 401 Unauthorized" without `isError` never got as far as the arguments.
    let is_locked_out = call_outcome::is_disguised_failure(&first)
        && call_outcome::classify(&first) == FailureKind::Unavailable;
    if is_locked_out && points.iter().all(|point| point.meaning != Meaning::Url) {
        return Some(Err(first));
    }
    if is_success(&first) || has_worked && !probe_target.is_read_only {
        return Some(Ok(first));
    }
    if first.reply.is_ok() {
        for params in variations(runner, points) {
            let exchange = runner.request(probe_target, params).await?;
            if is_success(&exchange) {
                return Some(Ok(exchange));
            }
        }
    }
    Some(Err(first))
}
