//! Whether a list is the same when it is asked for again, and on another connection.

use std::collections::HashSet;

use mcpassay_engine::prelude::*;
use mcpassay_model::Transport;
use mcpassay_wire::{Client, Exchange, List};

use super::cursors::STABLE;
use super::feature_prober::FeatureProber;

/// Of a list with more pages than this, only the first is compared unless that differs.
const MAX_PAGES_REFETCHED: usize = 4;

rules! {
    gate: CONFORMANCE;
    TOOLS: "tools-list-connection-independent", Error, MODERN, ANY => {
        source: "2026-07-28/server/tools#capabilities",
        expects: "Every connection with the same credentials is offered the same tools, whatever it asked before.",
        why: "Hosts share one cached list among conversations and spread requests over connections, so some calls meet a tool that is not there.",
        repair: "Build the list from the server's data and the caller's credentials alone. Pass other state as a tool argument.",
    }
    RESOURCES: "resources-list-connection-independent", Error, MODERN, ANY => {
        source: "2026-07-28/server/resources#capabilities",
        expects: "Every connection with the same credentials is offered the same resources, whatever it asked before.",
        why: "Hosts cache the list and spread requests over connections, so they offer resources that then cannot be read.",
        repair: "Build the list from the server's data and the caller's credentials alone.",
    }
    PROMPTS: "prompts-list-connection-independent", Error, MODERN, ANY => {
        source: "2026-07-28/server/prompts#capabilities",
        expects: "Every connection with the same credentials is offered the same prompts, whatever it asked before.",
        why: "Hosts cache the list and spread requests over connections, so they offer commands that then fail.",
        repair: "Build the list from the server's data and the caller's credentials alone.",
    }
    ORDER: "tools-list-order-stable", Warning, MODERN, ANY => {
        source: "2026-07-28/server/tools#capabilities",
        expects: "The same tools are listed in the same order each time.",
        why: "The list opens every prompt, so a new order voids the model provider's prompt cache and costs the user time and money.",
        repair: "Sort the tools by name, or keep them in an ordered collection.",
    }
}

/// The names or URIs on one page.
pub fn keys_of(list: List, page: &Exchange) -> Vec<String> {
    keys(
        list,
        page.result().and_then(|result| result[list.member()].as_array()).map_or(&[], |all| all),
    )
}

fn keys(list: List, entries: &[Value]) -> Vec<String> {
    entries.iter().filter_map(|entry| Some(entry[list.key()].as_str()?.to_owned())).collect()
}

pub fn sorted(mut keys: Vec<String>) -> Vec<String> {
    keys.sort();
    keys
}

/// One walk through a list, or through its first pages.
struct View {
    keys: Vec<String>,
    first_page: Vec<Evidence>,
}

impl View {
    async fn take(client: &Client, list: List, most_pages: usize) -> Option<Self> {
        let (mut view, mut params) =
            (Self { keys: Vec::new(), first_page: Vec::new() }, Value::Null);
        for number in 0..most_pages {
            let page = client.exchange(client.request(list.method(), params).probe()).await;
            let cursor = &page.result()?["nextCursor"];
            view.keys.extend(keys_of(list, &page));
            if number == 0 {
                view.first_page = page.evidence("");
            }
            if cursor.is_null() {
                break;
            }
            params = json!({"cursor": cursor});
        }
        Some(view)
    }

    /// An entry that only one of the two has.
    fn odd_one<'a>(&'a self, other: &'a [String]) -> Option<&'a String> {
        let (ours, theirs): (HashSet<_>, HashSet<_>) =
            (self.keys.iter().collect(), other.iter().collect());
        ours.symmetric_difference(&theirs).min().copied()
    }

    fn has_entries_of(&self, other: &[String]) -> bool {
        self.odd_one(other).is_none()
    }
}

pub async fn run(feature_prober: &FeatureProber<'_>) {
    for (list, rules) in [
        (List::Tools, &[&TOOLS, &ORDER][..]),
        (List::Resources, &[&RESOURCES]),
        (List::Prompts, &[&PROMPTS]),
    ] {
        if !feature_prober.opening.declares(list.capability()) {
            feature_prober
                .recorder
                .not_applicable_all(rules, &format!("the server has no {}", list.capability()));
        } else if feature_prober.recorder.has_failed(STABLE.id) {
            feature_prober
                .recorder
                .not_tested_all(rules, "the server's cursors are not stable; fix that first");
        } else if compare(feature_prober, list, rules).await.is_none() {
            feature_prober
                .recorder
                .not_tested_all(rules, "the list could not be fetched whole on two connections");
        }
    }
}

async fn compare(
    feature_prober: &FeatureProber<'_>,
    list: List,
    rules: &[&'static Rule],
) -> Option<()> {
    let pages = feature_prober.listings.pages(list)?;
    let (main, scratch) = (feature_prober.main(rules).await?, feature_prober.scratch(rules).await?);
    let original = keys(list, feature_prober.listings.entries(list));
    let whole = pages.saturating_mul(2);
    let depth = if pages > MAX_PAGES_REFETCHED { 1 } else { whole };
    let mut used = View::take(&main, list, depth).await?;
    let mut fresh = View::take(&scratch, list, depth).await?;
    if depth < whole {
        if used.keys == fresh.keys && original.starts_with(&used.keys) {
            rules.iter().for_each(|rule| feature_prober.recorder.pass(rule));
            return Some(());
        }
        used = View::take(&main, list, whole).await?;
        fresh = View::take(&scratch, list, whole).await?;
    }
    if list == List::Tools {
        check_order(&feature_prober.recorder, &used, [&original, &fresh.keys]);
    }
    let rule = *rules.first()?;
    if used.has_entries_of(&fresh.keys) {
        feature_prober.recorder.pass(rule);
        return Some(());
    }

    // Time alone would have brought the first connection round to what the second saw.
    let later = View::take(&main, list, whole).await?;
    let is_unspoiled = fresh.has_entries_of(&original);
    let Some(odd) = later.odd_one(&fresh.keys) else {
        feature_prober.recorder.pass(rule);
        return Some(());
    };
    let is_stdio = main.transport() == Transport::Stdio;
    let has_written = feature_prober.has_written();
    if !(is_unspoiled || later.has_entries_of(&used.keys)) || is_stdio && has_written {
        let reason = "the server's data changed during the run; try again with --no-calls when it is at rest";
        feature_prober.recorder.not_tested(rule, reason);
        return Some(());
    }
    // Two processes may differ by their age or their own data, unless one more request makes the change.
    let is_proved = !is_stdio
        || is_unspoiled && View::take(&scratch, list, whole).await?.has_entries_of(&used.keys);
    let message = format!(
        "{} is listed on only one of two connections that are open at once",
        mcpassay_engine::draft::named(list.noun(), odd)
    );
    let draft = FindingDraft::new(list.method(), message).at_most_if(!is_proved, Severity::Warning);
    let counts = format!(
        "entries on the used connection: {}; on the new one: {}",
        later.keys.len(),
        fresh.keys.len()
    );
    let evidence = [later.first_page, fresh.first_page, vec![Evidence::observed(counts)]];
    feature_prober.recorder.fail(rule, draft.evidence(evidence.concat()));
    Some(())
}

fn check_order(recorder: &CheckRecorder, view: &View, others: [&[String]; 2]) {
    recorder.not_tested(&ORDER, "the set of tools changed between lists");
    for other in others.into_iter().filter(|other| view.has_entries_of(other)) {
        let moved = view.keys.iter().zip(other).enumerate().find(|(_, (now, then))| now != then);
        let Some((index, (now, then))) = moved else {
            recorder.pass(&ORDER);
            continue;
        };
        let message = format!(
            "the same tools came in another order: number {} was {} in one list and {} in another",
            index + 1,
            text::quote(then),
            text::quote(now)
        );
        recorder.fail(
            &ORDER,
            FindingDraft::new("tools/list", message).evidence(view.first_page.clone()),
        );
    }
}
