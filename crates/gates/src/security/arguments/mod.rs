//! Probes in the arguments of tools and the variables of resource templates.

pub mod bench;
pub mod commands;
pub mod echo;
pub mod ground;
mod listener;
pub mod paths;
pub mod queries;
pub mod slots;
pub mod urls;
pub mod valid;

use std::collections::HashMap;
use std::time::Duration;

use mcpassay_wire::{Exchange, List};

use self::bench::Bench;
use self::commands::{OPTION, SHELL};
use self::echo::REFLECTED;
use self::paths::TRAVERSAL;
use self::queries::{SQL, TEMPLATE};
use self::slots::{Meaning, Site, Slot};
use self::urls::{FORWARDED, SSRF};
use super::watch;
use crate::call_outcome::{self, Setback};
use crate::prelude::*;
use crate::visit::{Tool, Visit};

/// Of one tool, under `check` and under `security`.
const MOST_SLOTS: [usize; 2] = [6, 24];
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
pub fn sites<'v>(visit: &'v Visit) -> Vec<(Site<'v>, bool, Option<Exemption>)> {
    let plan = &visit.run.plan;
    let is_thorough = plan.security.is_thorough;
    let mut sites = Vec::new();
    for tool in visit.tools() {
        let is_closed = tool.definition["annotations"]["openWorldHint"] == false;
        let exemption = match &tool.ban {
            Some(ban) => Some((ban.reason, ban.help)),
            None if is_thorough || is_closed || plan.calls.allow.matches(tool.name) => None,
            None => Some((
                "may reach a real upstream, so check sends it no argument probes",
                "`mcpassay security` sends the rest. Or give the tool openWorldHint: false, or name it with --allow-tool.",
            )),
        };
        sites.push((Site::tool(&tool), tool.ban.is_none(), exemption));
    }
    let exemption =
        ("check sends argument probes only to tools", "`mcpassay security` sends the rest.");
    for (name, definition) in
        visit.offer.named(List::Templates).take(visit.run.server.options().limits.reads)
    {
        sites.push((Site::template(name, definition), true, (!is_thorough).then_some(exemption)));
    }
    sites
}

/// Whether a probe could go anywhere in it. This is far cheaper than generating arguments.
fn takes_text(site: &Site) -> bool {
    let mut has_string = site.method != "tools/call";
    mcpassay_schema::walk(&site.definition["inputSchema"], &mut |pointer, schema| {
        let is_untyped =
            ["type", "$ref", "anyOf", "oneOf", "allOf"].iter().all(|it| schema.get(it).is_none());
        let mut kinds = schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]);
        has_string |= !pointer.is_empty() && schema.is_object() && is_untyped
            || kinds.any(|kind| kind == "string");
    });
    has_string
}

/// The slots that get probes, the likeliest to be flawed first.
pub fn chosen<'s>(bench: &Bench, mut slots: Vec<Slot<'s>>) -> Vec<Slot<'s>> {
    let is_thorough = bench.settings.is_thorough;
    slots.retain(|slot| is_thorough || slot.meaning != Meaning::Choice);
    slots.sort_by_key(|slot| match slot.meaning {
        Meaning::Command => 0,
        Meaning::Text => 2,
        Meaning::Choice => 3,
        _ => 1,
    });
    let most = MOST_SLOTS[usize::from(is_thorough)];
    if let Some(slot) = slots.get(most) {
        let help = if is_thorough {
            "Test the others with a scenario."
        } else {
            "`mcpassay security` sends more."
        };
        let reason = format!("only {most} arguments of a tool are probed");
        bench.leave(format!("further arguments of {}", slot.site.subject), &reason, None, help);
    }
    slots.truncate(most);
    slots
}

/// How much was probed.
#[derive(Default)]
pub struct Coverage {
    pub requests: usize,
    pub arguments: usize,
    /// Tools that had a request that works, and got probes in an argument of it.
    pub tools: usize,
}

pub fn tools_with_arguments(visit: &Visit) -> usize {
    let has_arguments = |tool: &&Tool| {
        let properties = tool.definition["inputSchema"]["properties"].as_object();
        properties.is_some_and(|it| !it.is_empty()) || takes_text(&Site::tool(tool))
    };
    visit.tools().iter().filter(has_arguments).count()
}

pub async fn run(visit: &Visit<'_>, sheet: &Sheet) -> Coverage {
    if let Some(reason) = visit.run.restraint() {
        sheet.leave_all(PROBING, reason);
        return Coverage::default();
    }
    let (bench, mut probed) = (&Bench::new(visit, sheet, false), Coverage::default());
    let working: HashMap<_, _> = visit.working_calls.borrow().iter().rev().cloned().collect();
    for (site, is_callable, exemption) in &sites(visit) {
        let worked = working.get(site.name).filter(|_| site.method == "tools/call");
        bench.pace.take();
        if PROBING.iter().any(|rule| bench.needs(rule)) && takes_text(site) {
            match exemption {
                Some((reason, help)) => {
                    let rest = if *is_callable {
                        "check leaves the argument probes to `mcpassay security`"
                    } else {
                        "no tool that takes text may be called; allow one with --allow-tool"
                    };
                    sheet.leave_all(INJECTIONS, rest);
                    if expects_url(site) {
                        sheet.not_tested(&SSRF, rest);
                    }
                    // The smoke pass has listed the tools that may not be called.
                    if *is_callable {
                        bench.leave(site.subject.clone(), reason, None, help);
                    }
                }
                None => {
                    let (arguments, works) = examine(bench, site, worked).await;
                    probed.arguments += arguments;
                    probed.tools +=
                        usize::from(arguments > 0 && works && site.method == "tools/call");
                }
            }
        }
        if *is_callable && site.method == "tools/call" && sheet.wants_any(watch::RULES) {
            let most = if bench.settings.is_thorough { 2 } else { 1 };
            for arguments in
                echo::broken(site, worked.unwrap_or(&Value::Null)).into_iter().take(most)
            {
                // Other gates report a server that dies of bad arguments.
                bench.pace.take();
                bench.request(site, site.params(arguments)).await;
            }
        }
    }
    for (site, names) in echo::prompts(bench).iter().filter(|_| sheet.wants(&REFLECTED)) {
        echo::prompt(bench, site, names).await;
    }
    bench.look_again();
    let is_ours = visit.run.server.target().launch().is_some();
    if probed.arguments > 0 && !is_ours && bench.is_beside_us() && !bench.has_our_files.get() {
        bench.leave(
            "shell, option, path and URL arguments, if the server is in a container or a tunnel"
                .to_owned(),
            "these probes need our files and our loopback, and a server that we did not start may lack them",
            None,
            "If it runs directly on this machine, the passes stand. Give its command after the URL, as in `URL -- COMMAND`, to be sure.",
        );
    }
    sheet.rule_out_all(urls::RULES, "no tool that was probed takes a URL");
    sheet.rule_out_all(PROBING, "nothing that may be probed takes text");
    Coverage { requests: bench.sent.get(), ..probed }
}

fn expects_url(site: &Site) -> bool {
    let properties = site.definition["inputSchema"]["properties"].as_object().into_iter().flatten();
    properties
        .into_iter()
        .any(|(name, it)| name.to_lowercase().contains("url") || it["format"] == "uri")
}

/// Gives the number of slots that were probed, and whether that was in a request that works.
async fn examine(bench: &Bench<'_>, site: &Site<'_>, worked: Option<&Value>) -> (usize, bool) {
    let leave = |reason: &str, detail, help: &str| {
        bench
            .sheet
            .leave_all(INJECTIONS, "no valid request could be probed; see what was left alone");
        bench.leave(site.subject.clone(), reason, detail, help);
    };
    let cut_short = || {
        let reason = "the server crashed, hung or limited our rate before all probes were sent";
        leave(reason, None, "Mend any faults above, and run again on this tool alone.");
    };
    let likeliest =
        worked.map(|it| site.params(it.clone())).or_else(|| valid::likeliest(bench, site));
    let Some(params) = likeliest else {
        leave("no arguments could be generated", None, EXAMPLE_HELP);
        return (0, false);
    };
    bench.visit.step(&format!("probing {}", site.name));
    let is_tool = site.method == "tools/call";
    let fullest = if is_tool { site.fullest(&bench.visit.run.sandbox) } else { Value::Null };
    let slots = chosen(bench, valid::slots(bench, site, &params, &fullest));
    if slots.is_empty() {
        return (0, false);
    }
    let (valid, works) = match valid::find(bench, site, &params, worked.is_some(), &slots).await {
        Some(Ok(valid)) if valid.elapsed > SLOW && !bench.settings.is_thorough => {
            leave("too slow for check to probe", None, "`mcpassay security` sends the rest.");
            return (0, false);
        }
        Some(Ok(valid)) => (valid, true),
        Some(Err(refused)) => {
            leave(
                "the valid request failed, so a refusal would prove nothing",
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
    bench.pace.set(if works { valid.elapsed.max(Duration::from_nanos(1)) } else { Duration::ZERO });
    let mut slots = chosen(bench, valid::slots(bench, site, valid.sent.params(), &fullest));
    if !works
        && matches!(
            call_outcome::classify(&valid),
            Setback::Refused | Setback::Unclear | Setback::Bug | Setback::Exception
        )
        && bench.needs(&SQL)
    {
        for slot in &slots {
            if queries::lone_quote(bench, slot, &valid).await.is_none() {
                break;
            }
        }
    }
    slots.retain(|slot| works || slot.meaning == Meaning::Url && valid.reply.is_ok());
    let mut probed = 0;
    for slot in &slots {
        probed += usize::from(!slot.is_repeat());
        if probe(bench, slot, works.then_some(&valid)).await.is_none() {
            cut_short();
            break;
        }
        if bench.runs_anything.take() {
            break;
        }
    }
    (probed, works)
}

async fn probe(bench: &Bench<'_>, slot: &Slot<'_>, valid: Option<&Exchange>) -> Option<()> {
    let sheet = bench.sheet;
    let is_due =
        |rule| bench.needs(rule) && !sheet.ledger.has_found(rule, &slot.site.subject, &slot.label);
    if slot.meaning == Meaning::Url
        && !slot.is_repeat()
        && urls::RULES.iter().any(|rule| bench.needs(rule))
    {
        urls::run(bench, slot, valid.is_some()).await?;
        let reason = "no URL was served, so a refusal proves nothing; put one that works under tools.examples";
        sheet.not_tested(&SSRF, reason);
    }
    let Some(valid) = valid else { return Some(()) };
    // Whatever else a shell does with the value has the same cause.
    if bench.needs(&SHELL) && (!is_due(&SHELL) || commands::shell(bench, slot).await?) {
        sheet.rule_out_all(INJECTIONS, "the argument reaches a shell, which is reported above");
        return Some(());
    }
    if is_due(&OPTION) {
        commands::option(bench, slot).await?;
    }
    if is_due(&TRAVERSAL) && slot.meaning != Meaning::Command {
        paths::run(bench, slot).await?;
    }
    if bench.ground().is_none() {
        let reason = "the server cannot see our temporary folder; run it on this machine, outside a container, with no space in TMPDIR";
        sheet.leave_all(&[&OPTION, &TRAVERSAL], reason);
    }
    if bench.would_litter(slot) {
        return Some(());
    }
    if is_due(&SQL) {
        queries::sql(bench, slot, valid).await?;
    }
    if is_due(&TEMPLATE) {
        queries::template(bench, slot).await?;
    }
    if bench.needs(&REFLECTED) && echo::is_due(slot) {
        echo::tool(bench, slot).await?;
    }
    Some(())
}

/// Two calls of one read-only tool that differ in a mark, for a few tools.
pub fn marked_calls(visit: &Visit, marks: [&str; 2]) -> Vec<[Value; 2]> {
    let most = if visit.run.plan.security.is_thorough { 8 } else { 2 };
    let (tools, mut calls) = (visit.tools(), Vec::new());
    for (name, arguments) in visit.repeatable_calls().iter().take(50) {
        let Some(site) = tools.iter().find(|tool| tool.name == name).map(Site::tool) else {
            continue;
        };
        let slots = site.slots(arguments, &Value::Null, &visit.run.sandbox);
        let slot = slots.iter().find(|slot| echo::is_due(slot)).filter(|_| calls.len() < most);
        calls.extend(slot.map(|slot| marks.map(|mark| slot.params(mark))));
    }
    calls
}
