//! Cursors that the server never issued, and one that is used again.

use mcpassay_engine::prelude::*;
use mcpassay_wire::{Exchange, List, code};

use super::feature_prober::FeatureProber;
use super::lists::{keys_of, sorted};

const JUNK: &str = "mcpassay-no-such-cursor";
/// A server that ignores the cursor sends its whole list again, which is not worth it past this size.
const MAX_REFETCHED_LENGTH: usize = 500;

rules! {
    gate: CONFORMANCE;
    INVALID: "page-invalid-cursor-code", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/pagination#error-handling",
        expects: "A cursor that the server never issued gives error -32602.",
        why: "A client whose cursor has gone stale must learn to start again. Given some page instead, it repeats or skips entries.",
        repair: "Answer with error -32602 when a cursor cannot be decoded, or when the list has no pages at all.",
    }
    STABLE: "page-cursor-stable", Warning, ALL, ANY => {
        source: "2026-07-28/server/utilities/pagination#implementation-guidelines",
        expects: "A cursor leads to the same page each time that it is used.",
        why: "A client that retries a page after a lost reply would skip entries, or fail.",
        repair: "Encode the position in the cursor itself, rather than in state that each request advances.",
    }
}

pub async fn run(feature_prober: &FeatureProber<'_>) {
    let mut lists: Vec<_> = List::ALL
        .into_iter()
        .filter_map(|list| Some((list, feature_prober.listings.pages(list)?)))
        .filter(|(list, _)| feature_prober.opening.declares(list.capability()))
        .collect();
    let page_size =
        |(list, pages): &(List, usize)| feature_prober.listings.entries(*list).len() / pages;
    lists.sort_by_key(page_size);
    for (index, entry @ &(list, pages)) in lists.iter().enumerate() {
        if index == 0 || pages > 1 || (1..=MAX_REFETCHED_LENGTH).contains(&page_size(entry)) {
            invalid(feature_prober, list, pages > 1).await;
        }
        if pages > 1 && feature_prober.wants(&[&STABLE]) {
            repeated(feature_prober, list).await;
        }
    }
    if feature_prober.listings.is_incomplete() {
        feature_prober
            .recorder
            .not_tested_all(RULES, "a list did not arrive whole, which is reported above");
    }
    feature_prober.recorder.not_applicable(&INVALID, "the server has no lists");
    feature_prober.recorder.not_applicable(&STABLE, "no list has a second page");
}

async fn invalid(feature_prober: &FeatureProber<'_>, list: List, is_paged: bool) {
    let rules = &[&INVALID];
    let send = |action_text, cursor| {
        feature_prober.attempt_work(rules, action_text, list.method(), json!({"cursor": cursor}))
    };
    let Some(junk) = send("given an unknown cursor", JUNK).await else { return };
    // SDKs ignore the cursor unless the author pages by hand.
    let is_harmless = !junk.is_error() && !is_paged;
    let holds =
        feature_prober.recorder.check(&INVALID, junk.code() == Some(code::INVALID_PARAMS), || {
            junk.draft_for("server").at_most_if(is_harmless, Severity::Note)
        });
    // An empty cursor may be a real one, or be read as none. Only a failure over it is wrong.
    if holds
        && is_paged
        && let Some(empty) = send("given an empty cursor", "").await
        && empty.is_error()
    {
        feature_prober.recorder.check(&INVALID, empty.code() == Some(code::INVALID_PARAMS), || {
            empty.draft_for("server")
        });
    }
}

async fn repeated(feature_prober: &FeatureProber<'_>, list: List) {
    let rules = &[&STABLE];
    let fetch = async |params: &Value| {
        let attempt =
            feature_prober.attempt_work(rules, "asked for a page", list.method(), params.clone());
        attempt.await.map(|attempt| attempt.exchange)
    };
    let keys = |page: &Exchange| sorted(keys_of(list, page));
    feature_prober
        .recorder
        .not_tested(&STABLE, "the list kept changing; try again when its data is at rest");
    let Some(first) = fetch(&Value::Null).await else { return };
    let Some(cursor) = first.result().and_then(|result| result.get("nextCursor")) else { return };
    let params = json!({"cursor": cursor});
    let Some(once) = fetch(&params).await else { return };
    let Some(twice) = fetch(&params).await else { return };
    if twice.result().is_some() && keys(&once) == keys(&twice) {
        return feature_prober.recorder.pass(&STABLE);
    }
    // The data may have changed in between, so it must happen again while the first page stays put.
    let Some(thrice) = fetch(&params).await else { return };
    let is_repeated = thrice.error().is_some() || keys(&twice) != keys(&thrice);
    if !is_repeated {
        return feature_prober.recorder.pass(&STABLE);
    }
    if fetch(&Value::Null).await.is_some_and(|again| keys(&again) == keys(&first)) {
        let (message, pointer) = match thrice.error() {
            Some(_) => (format!("given a cursor again, the server {}", thrice.outcome()), "/error"),
            None => (
                format!("one cursor of {} led to other entries each time", list.method()),
                "/result",
            ),
        };
        let draft = FindingDraft::server(message).exchange(&once, "");
        feature_prober.recorder.fail(&STABLE, draft.exchange(&thrice, pointer));
    }
}
