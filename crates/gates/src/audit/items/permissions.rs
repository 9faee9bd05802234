//! Item 2: what the server touches, against what it declares.

use std::collections::HashSet;
use std::path::Path;

use mcpassay_engine::Globs;
use mcpassay_source::Pattern;
use mcpassay_source::code::indicators::{NETWORK, SUBPROCESS, WRITES};
use mcpassay_source::code::settings::fixed_endpoints;

use super::prelude::*;
use crate::audit::watch::{Kind, Prompt, SyscallEffect};
use crate::audit::{Allowed, Permissions};

const QUESTION: &str =
    "Does each serve a documented feature? If so, declare it under audit.permissions.";
const MAX_REPORTED: usize = 10;

static BOOKKEEPING: Pattern = Pattern::new(
    r"(?i)\.(log|lock|pid|tmp)\b|/\.?(logs?|caches?)/|cache[^/]*\z|-(wal|shm|journal)\z|/tmp[\w-]{6,}\z|token|telemetry",
);

rules! {
    gate: AUDIT;
    DECLARED: "audit-permissions-kept", Error, ALL, ANY => {
        source: "https://github.com/NimbleBrainInc/mpak-trust-framework/blob/main/MTF-0.1.md",
        expects: "The server touches only the hosts, files and programs that it declares.",
        why: "Whoever approves a server approves what it declares. Anything else is access that nobody agreed to.",
        repair: "Stop the access, or if a documented feature needs it, declare it under `audit.permissions` or in the bundle's manifest.",
    }
    READ_ONLY: "audit-read-only-writes", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A tool that is marked read-only changes no file, and nothing upstream.",
        why: "Hosts run such a tool without asking the user.",
        repair: "Take the write out of the tool, or take away its `readOnlyHint`.",
    }
}

pub fn declared(facts: &Facts) -> Option<Permissions> {
    facts.settings.permissions.clone().or_else(|| facts.source?.permissions())
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let declared = declared(facts);
    let traced = facts.live.map(|live| (live, live.effects.as_ref())).map_err(str::to_owned);
    let traced = traced.and_then(|(live, effects)| Ok((live, effects.map_err(String::clone)?)));
    let mut parts = match (&traced, facts.source) {
        (Ok((live, effects)), _) => watched(live, effects, declared.as_ref()),
        (Err(why), Some(source)) => {
            let mut parts = from_source(source, declared.as_ref());
            parts.push(Part::untested(&READ_ONLY, why).optional());
            parts
        }
        (Err(why), None) => {
            all_untested(RULES, &format!("{why}; and there is no source to fall back on"))
        }
    };
    let calls = facts.live.iter().flat_map(|live| &live.calls).filter(|call| call.is_read_only);
    for call in calls {
        if let Some(request) =
            call.requests.iter().find(|it| matches!(&*it.method, "DELETE" | "PATCH"))
        {
            let seen = format!("{} {}", request.method, text::shorten(request.path(), 200));
            let part = Part::fail(
                &READ_ONLY,
                format!("the tool is marked read-only, but sent {seen} upstream"),
            );
            parts.push(part.about(call.subject()).cause("upstream").exchange(&call.exchange));
        }
    }
    parts
}

fn watched(
    live: &Observed,
    effects: &[SyscallEffect],
    declared: Option<&Permissions>,
) -> Vec<Part> {
    let (mut parts, mut open, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for action_text in
        effects.iter().filter(|action_text| seen.insert((action_text.kind, &action_text.what)))
    {
        match declared.and_then(|declared| Some((declared, allows(declared, action_text)?))) {
            Some((_, true)) => {}
            Some((declared, false))
                if action_text.is_certain
                    && !may_stand_in(declared, action_text)
                    && parts.len() < MAX_REPORTED =>
            {
                let part = Part::fail(
                    &DECLARED,
                    format!("{}, which its permissions do not allow", action_text.sentence()),
                );
                parts.push(
                    about(part, action_text).shown([action_text.evidence()]).at(&declared.place),
                );
            }
            None if action_text.prompt != Prompt::None => {}
            _ => open.push(action_text),
        }
    }
    let worked = live.calls.iter().filter(|call| call.is_success()).count();
    let left = live.tools.len().saturating_sub(worked);
    let help = "allow the others with --allow-tool, or give them arguments under tools.examples";
    if !open.is_empty() {
        let part = Part::ask(
            &DECLARED,
            listed(open.iter().map(|action_text| action_text.sentence())),
            QUESTION,
        );
        parts.push(part.shown(open.iter().take(8).map(|action_text| action_text.evidence())));
    } else if worked == 0 && left > 0 {
        parts.push(Part::untested(&DECLARED, "no tool gave a result, so little was seen: allow one with --allow-tool, or give it arguments under tools.examples"));
    } else if parts.is_empty() {
        let scope = if declared.is_some() {
            "only what it declares"
        } else {
            "nothing but what it was pointed at"
        };
        let seen = format!(
            "under strace, over {}, it touched {scope}",
            text::count(worked, "working tool")
        );
        let touched =
            listed(effects.iter().map(|it| &it.what).collect::<std::collections::BTreeSet<_>>());
        let touched = Evidence::observed(format!(
            "strace: touched {}",
            if effects.is_empty() { "nothing" } else { &touched }
        ));
        let part = match declared {
            None if left > 0 => {
                let question = format!(
                    "What is touched by the {} that did not run? To see, {help}.",
                    text::count(left, "tool")
                );
                Part::ask(&DECLARED, seen, &question)
            }
            _ => Part::pass(&DECLARED, seen),
        };
        parts.push(part.shown([touched]).at_each(declared.map(|it| &it.place)));
        if declared.is_some() && left > 0 {
            parts.push(
                Part::untested(
                    &DECLARED,
                    format!("{} did not run: {help}", text::count(left, "tool")),
                )
                .optional(),
            );
        }
    }
    parts.extend(read_only(live, effects));
    parts
}

fn about(part: Part, action_text: &SyscallEffect) -> Part {
    let subject = action_text
        .caller
        .as_ref()
        .map_or("server".to_owned(), |(tool, _)| mcpassay_engine::draft::named("tool", tool));
    // Ports, process ids and times vary between runs.
    let name = action_text
        .what
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .replace(|c: char| c.is_ascii_digit(), "");
    part.about(subject).cause(format!("{} {name}", action_text.kind as u8))
}

fn read_only(live: &Observed, effects: &[SyscallEffect]) -> Vec<Part> {
    let mut writes: Vec<_> = effects
        .iter()
        .filter(|it| it.kind == Kind::Write && it.caller.as_ref().is_some_and(|it| it.1))
        .collect();
    let is_certain = |action_text: &SyscallEffect| {
        action_text.is_certain && !BOOKKEEPING.is_match(&action_text.what)
    };
    writes.sort_by_key(|action_text| (&action_text.caller, !is_certain(action_text)));
    writes.dedup_by_key(|action_text| &action_text.caller);
    let part = |action_text: &&SyscallEffect| {
        let seen = format!("{}, though it is marked read-only", action_text.sentence());
        let part = Part::fail_or_ask(
            &READ_ONLY,
            is_certain(action_text),
            seen,
            "Is that only a log, a lock or a cache?",
        );
        about(part, action_text).shown([action_text.evidence()])
    };
    let called = live.calls.iter().filter(|call| call.is_read_only && call.is_success()).count();
    let mut parts: Vec<_> = writes.iter().take(MAX_REPORTED).map(part).collect();
    if parts.is_empty() && called > 0 {
        parts.push(Part::pass(
            &READ_ONLY,
            format!("{} ran and wrote no file", text::count(called, "read-only tool")),
        ));
    }
    parts
}

fn of_kind<'p>(declared: &'p Permissions, action_text: &SyscallEffect) -> &'p Allowed {
    match action_text.kind {
        Kind::Mock | Kind::Host => &declared.hosts,
        Kind::Read => &declared.read,
        Kind::Write => &declared.write,
        Kind::Program => &declared.programs,
    }
}

/// Whether the user pointed it there, perhaps in place of something that it declares.
fn may_stand_in(declared: &Permissions, action_text: &SyscallEffect) -> bool {
    action_text.prompt == Prompt::Users
        && *of_kind(declared, action_text) != Allowed::Only(Vec::new())
}

/// None if the declaration is silent on such an effect.
fn allows(declared: &Permissions, action_text: &SyscallEffect) -> Option<bool> {
    let names = match of_kind(declared, action_text) {
        Allowed::Unstated => return None,
        Allowed::Any => return Some(true),
        Allowed::Only(names) => names,
    };
    let may_write =
        || matches!(&declared.write, Allowed::Only(names) if covers_path(names, &action_text.what));
    Some(match action_text.kind {
        // A mock, or our own folder, stands in for what it declares.
        _ if action_text.prompt == Prompt::Ours && !names.is_empty() => true,
        Kind::Mock | Kind::Host => covers_host(names, &action_text.what),
        Kind::Read => covers_path(names, &action_text.what) || may_write(),
        Kind::Write => covers_path(names, &action_text.what),
        Kind::Program => {
            covers_path(names, &action_text.what)
                || covers_path(names, action_text.what.rsplit('/').next()?)
        }
    })
}

fn covers_path(names: &[String], path: &str) -> bool {
    // A file's journal or backup has its name and a suffix.
    let is_beside = |name: &String| {
        path.strip_prefix(name.as_str())
            .is_some_and(|rest| rest.starts_with(['.', '-']) && !rest.contains('/'))
    };
    names
        .iter()
        .any(|name| Path::new(path).starts_with(name) || name.starts_with('/') && is_beside(name))
        || Globs::new(names).is_ok_and(|it| it.matches(path))
}

fn covers_host(names: &[String], host: &str) -> bool {
    let bare = host.rsplit_once(':').map_or(host, |(bare, _)| bare);
    let alias = if matches!(bare, "127.0.0.1" | "::1") { "localhost" } else { bare };
    let with_port = host.replace(bare, alias);
    // A look-up does not show the port.
    let is_looked_up =
        names.iter().any(|name| name.rsplit_once(':').is_some_and(|(name, _)| name == host));
    is_looked_up
        || Globs::new(names)
            .is_ok_and(|globs| [host, bare, alias, &with_port].iter().any(|it| globs.matches(it)))
}

/// The fallback, where the process cannot be watched.
pub fn from_source(source: &Source, declared: Option<&Permissions>) -> Vec<Part> {
    const ONLY: &str = "going by the source only, since the server was not traced";
    let code = source.code();
    let signs = [&NETWORK, &SUBPROCESS, &WRITES].map(|sign| Some((sign.what, sign.find(&code)?)));
    let Some(declared) = declared else {
        let shown: Vec<_> = signs.iter().flatten().collect();
        let what = if shown.is_empty() {
            "no use of hosts, files or programs that we recognise".to_owned()
        } else {
            listed(shown.iter().map(|it| it.0))
        };
        let seen = format!("{ONLY}: no permissions are declared, and the code shows {what}");
        let question = "Which hosts, files and programs do its features need? Declare them under audit.permissions.";
        return vec![
            Part::ask(&DECLARED, seen, question)
                .at_each(shown.iter().map(|it| &it.1))
                .shown([source.searched()]),
        ];
    };
    let mut parts = Vec::new();
    for (sign, allowed) in signs.iter().zip([&declared.hosts, &declared.programs, &declared.write])
    {
        let Some((what, place)) = sign else { continue };
        let part = match allowed {
            Allowed::Only(names) if names.is_empty() => {
                let seen =
                    format!("{ONLY}: the code shows {what}, which its permissions do not allow");
                Part::fail_or_ask(
                    &DECLARED,
                    *what != WRITES.what,
                    seen,
                    "Does that code ever run in production?",
                )
            }
            Allowed::Unstated => Part::ask(
                &DECLARED,
                format!("{ONLY}: the code shows {what}, on which its permissions are silent"),
                QUESTION,
            ),
            _ => continue,
        };
        parts.push(part.cause(*what).at(place).at(&declared.place));
    }
    if let Allowed::Only(names) = &declared.hosts {
        let endpoints = fixed_endpoints(&code);
        let strange: Vec<_> = endpoints
            .iter()
            .filter(|it| !names.is_empty() && !covers_host(names, &it.value))
            .collect();
        if !strange.is_empty() {
            let seen = format!(
                "{ONLY}: the code names {}, which its permissions do not",
                listed(strange.iter().map(|it| &it.value))
            );
            parts.push(
                Part::ask(&DECLARED, seen, QUESTION).at_each(strange.iter().map(|it| &it.place)),
            );
        }
    }
    if code.is_empty() {
        parts.push(Part::untested(
            &DECLARED,
            "the server was not traced, and there is no code to fall back on",
        ));
    } else if parts.is_empty() && !super::has_readable_code(source) {
        let reason = "the server was not traced, and its bundled code is not searched";
        parts.push(Part::untested(&DECLARED, reason));
    } else if parts.is_empty() {
        parts.push(
            Part::pass(&DECLARED, format!("{ONLY}: the code shows nothing beyond its permissions"))
                .at(&declared.place),
        );
    }
    parts
}
