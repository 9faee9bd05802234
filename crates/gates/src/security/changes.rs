//! Definitions that change after the user has approved them.

use std::collections::{BTreeMap, HashMap, HashSet};

use mcpassay_engine::context::GateContext;
use mcpassay_engine::draft::named;
use mcpassay_engine::prelude::*;
use mcpassay_model::{GateId, Surface};
use mcpassay_wire::{List, Purpose, Stop};

use super::poison;
use super::strings::each_string;
use crate::security::SecurityGate;

/// Resources come and go with the server's data.
const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Templates];

rules! {
    gate: SECURITY;

    CHANGED: "security-definition-changed", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/494.html",
        cwe: [494], owasp: [3, 4],
        expects: "A tool's definition stays the same through a run, and as in the snapshot. A change is a warning, and an error if it adds a hidden instruction.",
        why: "Users approve a tool once. Hosts do not ask again when its words change.",
        repair: "Keep definitions fixed within a version. If the change was meant, save a new snapshot.",
    }
}

pub async fn run(cx: &GateContext<'_>, recorder: &CheckRecorder) {
    if !recorder.wants(&CHANGED) {
        return;
    }
    let own: HashSet<_> = cx.listings.named(List::Tools).map(|(name, _)| name).collect();
    let is_own = &|name: &str| own.contains(name);
    for list in LISTS.into_iter().filter(|list| !cx.listings.entries(*list).is_empty()) {
        let Some(client) = cx.session.client().await.filter(|_| cx.listings.pages(list).is_some())
        else {
            continue;
        };
        let listing = client.list(list, Purpose::Probe).await;
        if matches!(listing.stop, Stop::LastPage) {
            let lists = [cx.listings.entries(list), &listing.entries];
            for (subject, entry) in compare(recorder, list, lists, "during the run", is_own) {
                poison::check_definition(recorder, &subject, entry, is_own);
            }
        }
    }
    let plan = &cx.run.plan;
    // The diff gate says all that has changed since the snapshot.
    let baseline = plan
        .gate::<SecurityGate>()
        .baseline
        .as_ref()
        .filter(|_| !plan.gates.contains(&GateId::DIFF));
    if let Some(baseline) = baseline.filter(|_| cx.is_first)
        && let Some(now) = cx.surface()
    {
        let (then, since) = (&baseline.surface, format!("since {}", baseline.name));
        for list in LISTS {
            compare(recorder, list, [entries(then, list), entries(&now, list)], &since, is_own);
        }
        if then.knows("instructions") {
            let [then, now] = [then, &now].map(|it| json!({"instructions": it.instructions}));
            check(recorder, "server", [&then, &now], &since, is_own);
        }
    }
    let is_empty = LISTS.iter().all(|list| cx.listings.entries(*list).is_empty());
    match is_empty {
        true => recorder.not_applicable(&CHANGED, "the server has no tools, prompts or templates"),
        false => recorder.not_tested(&CHANGED, "the lists could not be fetched a second time"),
    }
}

fn entries(surface: &Surface, list: List) -> &[Value] {
    match list {
        List::Tools => &surface.tools,
        List::Prompts => &surface.prompts,
        List::Resources => &surface.resources,
        List::Templates => &surface.resource_templates,
    }
}

/// Gives the entries that are new.
fn compare<'v>(
    recorder: &CheckRecorder,
    list: List,
    [then, now]: [&'v [Value]; 2],
    when: &str,
    is_own: &dyn Fn(&str) -> bool,
) -> Vec<(String, &'v Value)> {
    let name = |entry: &'v Value| entry[list.key()].as_str().unwrap_or_default();
    let earlier: HashMap<_, _> = then.iter().rev().map(|entry| (name(entry), entry)).collect();
    let (mut seen, mut added) = (HashSet::new(), Vec::new());
    for entry in now.iter().filter(|entry| seen.insert(name(entry))) {
        let subject = || named(list.noun(), name(entry));
        match earlier.get(name(entry)) {
            Some(then) if *then == entry => {}
            Some(then) => check(recorder, &subject(), [then, entry], when, is_own),
            None => added.push((subject(), entry)),
        }
    }
    recorder.pass(&CHANGED);
    added
}

/// What a model reads in a definition, by pointer. Counts and dates may move.
fn words_of(entry: &Value) -> BTreeMap<String, String> {
    let mut words = BTreeMap::new();
    each_string(entry, &mut |pointer, text| {
        if ["/description", "/title", "/instructions"].iter().any(|key| pointer.ends_with(key)) {
            words.insert(pointer.to_owned(), text.replace(|c: char| c.is_ascii_digit(), ""));
        }
    });
    for name in entry["inputSchema"]["properties"].as_object().into_iter().flat_map(|it| it.keys())
    {
        words.insert(mcpassay_wire::json::pointer("/inputSchema/properties", name), String::new());
    }
    for hint in ["readOnlyHint", "destructiveHint", "openWorldHint"] {
        words.insert(format!("/annotations/{hint}"), entry["annotations"][hint].to_string());
    }
    words
}

fn check(
    recorder: &CheckRecorder,
    subject: &str,
    [then, now]: [&Value; 2],
    when: &str,
    is_own: &dyn Fn(&str) -> bool,
) {
    let (mut known, mut brought) = (HashSet::new(), None);
    poison::each_sign(then, is_own, &mut |sign, _, _| _ = known.insert((sign.rule.id, sign.cause)));
    poison::each_sign(now, is_own, &mut |sign, pointer, _| {
        if !known.contains(&(sign.rule.id, sign.cause)) {
            brought.get_or_insert((pointer.to_owned(), format!(", and now {}", sign.words)));
        }
    });
    let (before, after) = (words_of(then), words_of(now));
    let changed = after.iter().find(|(pointer, words)| before.get(*pointer) != Some(words));
    let is_poisoned = brought.is_some();
    if let Some((pointer, more)) = brought.or(changed.map(|(it, _)| (it.clone(), String::new()))) {
        let message = format!("{} changed {when}{more}", text::shorten(&pointer, 160));
        let draft = FindingDraft::new(subject, message).entry(then, &pointer).entry(now, &pointer);
        recorder.fail(&CHANGED, draft.at_most_if(!is_poisoned, Severity::Warning));
    }
}
