//! Probes in the arguments of tools and the variables of resource templates.

pub mod canary_dir;
pub mod commands;
pub mod echo;
pub mod injection_points;
mod listener;
pub mod paths;
pub mod queries;
pub mod runner;
pub mod urls;
pub mod valid;

use std::collections::HashMap;
use std::time::Duration;

use mcpassay_engine::call_outcome::{self, FailureKind};
use mcpassay_engine::context::{GateContext, Tool};
use mcpassay_engine::prelude::*;
use mcpassay_wire::{Exchange, List};

use self::commands::{OPTION, SHELL};
use self::echo::REFLECTED;
use self::injection_points::{InjectionPoint, Meaning, ProbeTarget};
use self::paths::TRAVERSAL;
use self::queries::{SQL, TEMPLATE};
use self::runner::ProbeRunner;
use self::urls::{FORWARDED, SSRF};
use super::watch;
use crate::security::SecurityGate;

/// Of one tool, under `check` and under `security`.
const MAX_POINTS: [usize; 2] = [6, 24];
/// `check` leaves a slower tool alone.
const SLOW: Duration = Duration::from_secs(2);
const INJECTIONS: &[&Rule] = &[&SHELL, &OPTION, &TRAVERSAL, &SQL, &TEMPLATE];
const PROBING: &[&Rule] =
    &[&SHELL, &OPTION, &TRAVERSAL, &SQL, &TEMPLATE, &SSRF, &FORWARDED, &REFLECTED];
const EXAMPLE_HELP: &str =
    "Put a request that works under tools.examples or resources.examples in mcpassay.yaml.";

/// Why a site gets no probes in its arguments, and how to change that.
pub type Exemption = (&'static str, &'static str);

/// Each tool and template, and whether it may be called at all.
pub fn probe_targets<'v>(cx: &'v GateContext) -> Vec<(ProbeTarget<'v>, bool, Option<Exemption>)> {
    let plan = &cx.run.plan;
    let is_thorough = plan.gate::<SecurityGate>().is_thorough;
    let mut probe_targets = Vec::new();
    for tool in cx.tools() {
        let is_closed = tool.definition["annotations"]["openWorldHint"] == false;
        let exemption = match &tool.skip_reason {
            Some(skip_reason) => Some((skip_reason.reason, skip_reason.help)),
            None if is_thorough || is_closed || plan.calls.allow.matches(tool.name) => None,
            None => Some((
                "may reach a real upstream, so check sends it no argument probes",
                "`mcpassay security` sends the rest. Or give the tool openWorldHint: false, or name it with --allow-tool.",
            )),
        };
        probe_targets.push((ProbeTarget::tool(&tool), tool.skip_reason.is_none(), exemption));
    }
    let exemption =
        ("check sends argument probes only to tools", "`mcpassay security` sends the rest.");
    for (name, definition) in
        cx.listings.named(List::Templates).take(cx.run.server.options().limits.reads)
    {
        probe_targets.push((
            ProbeTarget::template(name, definition),
            true,
            (!is_thorough).then_some(exemption),
        ));
    }
    probe_targets
}

/// Whether a probe could go anywhere in it. This is far cheaper than generating arguments.
fn takes_text(probe_target: &ProbeTarget) -> bool {
    let mut has_string = probe_target.method != "tools/call";
    mcpassay_schema::walk(&probe_target.definition["inputSchema"], &mut |pointer, schema| {
        let is_untyped =
            ["type", "$ref", "anyOf", "oneOf", "allOf"].iter().all(|it| schema.get(it).is_none());
        let mut kinds = schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]);
        has_string |= !pointer.is_empty() && schema.is_object() && is_untyped
            || kinds.any(|kind| kind == "string");
    });
    has_string
}

/// The slots that get probes, the likeliest to be flawed first.
pub fn chosen<'s>(
    runner: &ProbeRunner,
    mut points: Vec<InjectionPoint<'s>>,
) -> Vec<InjectionPoint<'s>> {
    let is_thorough = runner.settings.is_thorough;
    points.retain(|point| is_thorough || point.meaning != Meaning::Choice);
    points.sort_by_key(|point| match point.meaning {
        Meaning::Command => 0,
        Meaning::Text => 2,
        Meaning::Choice => 3,
        _ => 1,
    });
    let most = MAX_POINTS[usize::from(is_thorough)];
    if let Some(point) = points.get(most) {
        let help = if is_thorough {
            "Test the others with a scenario."
        } else {
            "`mcpassay security` sends more."
        };
        let reason = format!("only {most} arguments of a tool are probed");
        runner.leave(
            format!("further arguments of {}", point.probe_target.subject),
            &reason,
            None,
            help,
        );
    }
    points.truncate(most);
    points
}

/// How much was probed.
#[derive(Default)]
pub struct Coverage {
    pub requests: usize,
    pub arguments: usize,
    /// Tools that had a request that works, and got probes in an argument of it.
    pub tools: usize,
}

pub fn tools_with_arguments(cx: &GateContext) -> usize {
    let has_arguments = |tool: &&Tool| {
        let properties = tool.definition["inputSchema"]["properties"].as_object();
        properties.is_some_and(|it| !it.is_empty()) || takes_text(&ProbeTarget::tool(tool))
    };
    cx.tools().iter().filter(has_arguments).count()
}

pub async fn run(cx: &GateContext<'_>, recorder: &CheckRecorder) -> Coverage {
    if let Some(reason) = crate::security::restraint(cx.run) {
        recorder.not_tested_all(PROBING, reason);
        return Coverage::default();
    }
    let (runner, mut probed) = (&ProbeRunner::new(cx, recorder, false), Coverage::default());
    let working: HashMap<_, _> = cx.baseline.working_calls.iter().rev().cloned().collect();
    for (probe_target, is_callable, exemption) in &probe_targets(cx) {
        let worked = working.get(probe_target.name).filter(|_| probe_target.method == "tools/call");
        runner.pace.take();
        if PROBING.iter().any(|rule| runner.needs(rule)) && takes_text(probe_target) {
            match exemption {
                Some((reason, help)) => {
                    let rest = if *is_callable {
                        "check leaves the argument probes to `mcpassay security`"
                    } else {
                        "no tool that takes text may be called; allow one with --allow-tool"
                    };
                    recorder.not_tested_all(INJECTIONS, rest);
                    if expects_url(probe_target) {
                        recorder.not_tested(&SSRF, rest);
                    }
                    // The smoke pass has listed the tools that may not be called.
                    if *is_callable {
                        runner.leave(probe_target.subject.clone(), reason, None, help);
                    }
                }
                None => {
                    let (arguments, works) = examine(runner, probe_target, worked).await;
                    probed.arguments += arguments;
                    probed.tools +=
                        usize::from(arguments > 0 && works && probe_target.method == "tools/call");
                }
            }
        }
        if *is_callable && probe_target.method == "tools/call" && recorder.wants_any(watch::RULES) {
            let most = if runner.settings.is_thorough { 2 } else { 1 };
            for arguments in
                echo::broken(probe_target, worked.unwrap_or(&Value::Null)).into_iter().take(most)
            {
                // Other gates report a server that dies of bad arguments.
                runner.pace.take();
                runner.request(probe_target, probe_target.params(arguments)).await;
            }
        }
    }
    for (probe_target, names) in echo::prompts(runner).iter().filter(|_| recorder.wants(&REFLECTED))
    {
        echo::prompt(runner, probe_target, names).await;
    }
    runner.look_again();
    let is_ours = cx.run.server.target().launch().is_some();
    if probed.arguments > 0 && !is_ours && runner.is_beside_us() && !runner.has_our_files.get() {
        runner.leave(
            "shell, option, path and URL arguments, if the server is in a container or a tunnel"
                .to_owned(),
            "these probes need our files and our loopback, and a server that we did not start may lack them",
            None,
            "If it runs directly on this machine, the passes stand. Give its command after the URL, as in `URL -- COMMAND`, to be sure.",
        );
    }
    recorder.not_applicable_all(urls::RULES, "no tool that was probed takes a URL");
    recorder.not_applicable_all(PROBING, "nothing that may be probed takes text");
    Coverage { requests: runner.sent.get(), ..probed }
}

fn expects_url(probe_target: &ProbeTarget) -> bool {
    let properties =
        probe_target.definition["inputSchema"]["properties"].as_object().into_iter().flatten();
    properties
        .into_iter()
        .any(|(name, it)| name.to_lowercase().contains("url") || it["format"] == "uri")
}

/// Gives the number of slots that were probed, and whether that was in a request that works.
async fn examine(
    runner: &ProbeRunner<'_>,
    probe_target: &ProbeTarget<'_>,
    worked: Option<&Value>,
) -> (usize, bool) {
    let leave = |reason: &str, detail, help: &str| {
        runner.recorder.not_tested_all(
            INJECTIONS,
            "no valid request could be probed; see what was not tested",
        );
        runner.leave(probe_target.subject.clone(), reason, detail, help);
    };
    let cut_short = || {
        let reason = "the server crashed, hung or limited our rate before all probes were sent";
        leave(reason, None, "Fix any errors above, and run again on this tool alone.");
    };
    let likeliest = worked
        .map(|it| probe_target.params(it.clone()))
        .or_else(|| valid::likeliest(runner, probe_target));
    let Some(params) = likeliest else {
        leave("no arguments could be generated", None, EXAMPLE_HELP);
        return (0, false);
    };
    runner.cx.step(&format!("probing {}", probe_target.name));
    let is_tool = probe_target.method == "tools/call";
    let fullest =
        if is_tool { probe_target.fullest(&runner.cx.run.scratch_dir) } else { Value::Null };
    let points = chosen(runner, valid::points(runner, probe_target, &params, &fullest));
    if points.is_empty() {
        return (0, false);
    }
    let (valid, works) =
        match valid::find(runner, probe_target, &params, worked.is_some(), &points).await {
            Some(Ok(valid)) if valid.elapsed > SLOW && !runner.settings.is_thorough => {
                leave("too slow for check to probe", None, "`mcpassay security` sends the rest.");
                return (0, false);
            }
            Some(Ok(valid)) => {
                if is_tool {
                    runner.cx.run.store.tools.add_call(&valid);
                }
                (valid, true)
            }
            Some(Err(refused)) => {
                leave(
                    "the valid request failed, so a rejection would prove nothing",
                    call_outcome::detail(&refused),
                    EXAMPLE_HELP,
                );
                (refused, false)
            }
            None => {
                cut_short();
                return (0, false);
            }
        };
    runner.pace.set(if works {
        valid.elapsed.max(Duration::from_nanos(1))
    } else {
        Duration::ZERO
    });
    let mut points =
        chosen(runner, valid::points(runner, probe_target, valid.sent.params(), &fullest));
    if !works
        && matches!(
            call_outcome::classify(&valid),
            FailureKind::Refused | FailureKind::Unclear | FailureKind::Bug | FailureKind::Exception
        )
        && runner.needs(&SQL)
    {
        for point in &points {
            if queries::lone_quote(runner, point, &valid).await.is_none() {
                break;
            }
        }
    }
    points.retain(|point| works || point.meaning == Meaning::Url && valid.reply.is_ok());
    let mut probed = 0;
    for point in &points {
        probed += usize::from(!point.is_repeat());
        if probe(runner, point, works.then_some(&valid)).await.is_none() {
            cut_short();
            break;
        }
        if runner.runs_anything.take() {
            break;
        }
    }
    (probed, works)
}

async fn probe(
    runner: &ProbeRunner<'_>,
    point: &InjectionPoint<'_>,
    valid: Option<&Exchange>,
) -> Option<()> {
    let recorder = runner.recorder;
    let is_due = |rule| {
        runner.needs(rule)
            && !recorder.store.has_found(rule, &point.probe_target.subject, &point.label)
    };
    if point.meaning == Meaning::Url
        && !point.is_repeat()
        && urls::RULES.iter().any(|rule| runner.needs(rule))
    {
        urls::run(runner, point, valid.is_some()).await?;
        let reason = "no URL was served, so a rejection proves nothing; put one that works under tools.examples";
        recorder.not_tested(&SSRF, reason);
    }
    let Some(valid) = valid else { return Some(()) };
    // Whatever else a shell does with the value has the same cause.
    if runner.needs(&SHELL) && (!is_due(&SHELL) || commands::shell(runner, point).await?) {
        recorder.not_applicable_all(
            INJECTIONS,
            "the argument reaches a shell, which is reported above",
        );
        return Some(());
    }
    if is_due(&OPTION) {
        commands::option(runner, point).await?;
    }
    if is_due(&TRAVERSAL) && point.meaning != Meaning::Command {
        paths::run(runner, point).await?;
    }
    if runner.canary_dir().is_none() {
        let reason = "the server cannot see our temporary folder; run it on this machine, outside a container, with no space in TMPDIR";
        recorder.not_tested_all(&[&OPTION, &TRAVERSAL], reason);
    }
    if runner.would_litter(point) {
        return Some(());
    }
    if is_due(&SQL) {
        queries::sql(runner, point, valid).await?;
    }
    if is_due(&TEMPLATE) {
        queries::template(runner, point).await?;
    }
    if runner.needs(&REFLECTED) && echo::is_due(point) {
        echo::tool(runner, point).await?;
    }
    Some(())
}

/// Two calls of one read-only tool that differ in a mark, for a few tools.
pub fn marked_calls(cx: &GateContext, marks: [&str; 2]) -> Vec<[Value; 2]> {
    let most = if cx.run.plan.gate::<SecurityGate>().is_thorough { 8 } else { 2 };
    let (tools, mut calls) = (cx.tools(), Vec::new());
    for (name, arguments) in cx.repeatable_calls().iter().take(50) {
        let Some(probe_target) = tools.iter().find(|tool| tool.name == name).map(ProbeTarget::tool)
        else {
            continue;
        };
        let points = probe_target.points(arguments, &Value::Null, &cx.run.scratch_dir);
        let point = points.iter().find(|point| echo::is_due(point)).filter(|_| calls.len() < most);
        calls.extend(point.map(|point| marks.map(|mark| point.params(mark))));
    }
    calls
}
