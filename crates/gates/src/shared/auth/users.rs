//! The same requests as two users, to see what one of them may learn of the other.

use std::collections::HashSet;

use mcpassay_engine::Token;
use mcpassay_engine::declare::HTTP;
use mcpassay_engine::draft::subject_of;
use mcpassay_engine::prelude::*;
use mcpassay_wire::oauth::AUTHORIZATION;
use mcpassay_wire::{Client, Exchange, List};

use super::tokens::fixture;
use super::{Prober, is_passing};

const MAX_READS: usize = 5;
const MAX_PAGES: usize = 20;

rules! {
    gate: CONFORMANCE;
    PUBLIC: "cache-public-not-user-specific", Warning, MODERN, HTTP => {
        source: "2026-07-28/server/utilities/caching#security-considerations",
        expects: "A result with `cacheScope: public` is the same for every user.",
        why: "A shared cache hands a public result to whoever asks next.",
        repair: "Mark a result `private` if it depends on the token in any way.",
    }
    ACCESS: "cache-scope-not-access-control", Warning, MODERN, HTTP => {
        source: "2026-07-28/server/utilities/caching#security-considerations",
        cwe: [639], owasp: [7, 10],
        expects: "A private resource that is listed for one user alone cannot be read by another.",
        why: "`cacheScope` only guides caches. Anyone who learns or guesses the URI can still ask for it.",
        repair: "In `resources/read`, check that the token's user may see that very resource.",
    }
}

struct Pair<'a> {
    prober: &'a Prober<'a>,
    client: &'a Client,
    other: String,
}

pub(super) async fn check(prober: &Prober<'_>, client: &Client) {
    let Some(other) = fixture(prober, Token::OtherUser, RULES) else { return };
    let (recorder, pair) = (&prober.recorder, Pair { prober, client, other });
    let mut theirs = None;
    for list in List::ALL.into_iter().filter(|list| prober.opening.declares(list.capability())) {
        let (_, other) = pair.compare(list.method(), Value::Null, list.member()).await;
        if other.status() == Some(401) {
            return RULES.iter().for_each(|rule| {
                recorder.not_tested(rule, "the server rejects fixtures.tokens.other_user")
            });
        }
        if list == List::Resources {
            theirs = pair.their_resources(other).await;
        }
    }
    let uris = prober.listings.named(List::Resources).map(|(uri, _)| uri);
    let (own, shared): (Vec<_>, Vec<_>) =
        uris.partition(|uri| theirs.as_ref().is_some_and(|listed| !listed.contains(*uri)));
    for uri in shared.into_iter().take(MAX_READS) {
        pair.compare("resources/read", json!({"uri": uri}), "contents").await;
    }
    recorder.not_tested(
        &ACCESS,
        "no private resource is listed for the first user and not for fixtures.tokens.other_user",
    );
    for uri in own.into_iter().take(MAX_READS) {
        let (ours, other) = pair.compare("resources/read", json!({"uri": uri}), "contents").await;
        let Some(private) =
            ours.result().filter(|result| result["cacheScope"] == "private" && !is_passing(&other))
        else {
            continue;
        };
        recorder.check(
            &ACCESS,
            other.result().is_none_or(|result| result["contents"] != private["contents"]),
            || {
                FindingDraft::new(
                    subject_of(&other.sent),
                    "it is private and not listed for the second user, who could still read it",
                )
                .proof(|| other.evidence("/result/contents"))
            },
        );
    }
}

impl Pair<'_> {
    /// The URIs that are listed for the second user, from `page` on. None unless the list came whole.
    async fn their_resources(&self, mut page: Exchange) -> Option<HashSet<String>> {
        let mut uris = HashSet::new();
        for _ in 0..MAX_PAGES {
            let result = page.result()?;
            let listed = result["resources"].as_array()?.iter();
            uris.extend(listed.filter_map(|resource| resource["uri"].as_str()).map(str::to_owned));
            let Some(cursor) = result["nextCursor"].as_str() else { return Some(uris) };
            let next = self.client.request(List::Resources.method(), json!({"cursor": cursor}));
            page = self.prober.ask(self.client, next.header(AUTHORIZATION, &self.other)).await;
        }
        None
    }

    /// Asks as each user, and checks a public result by its `member`.
    async fn compare(&self, method: &str, params: Value, member: &str) -> (Exchange, Exchange) {
        let (prober, client) = (self.prober, self.client);
        let request = || client.request(method, params.clone());
        let ours = prober.ask(client, request()).await;
        let other = prober.ask(client, request().header(AUTHORIZATION, &self.other)).await;
        if let Some((first, second)) = ours.result().zip(other.result())
            && first["cacheScope"] == "public"
        {
            let is_same = first[member] == second[member];
            // Data that changes between any two calls shows nothing.
            if is_same
                || prober
                    .ask(client, request())
                    .await
                    .result()
                    .is_some_and(|again| again[member] == first[member])
            {
                prober.recorder.check(&PUBLIC, is_same, || {
                    FindingDraft::new(
                        subject_of(&ours.sent),
                        "the result is marked public, but a second user got another",
                    )
                    .proof(|| ours.evidence("/result/cacheScope"))
                    .proof(|| other.evidence(&format!("/result/{member}")))
                });
            }
        }
        (ours, other)
    }
}
