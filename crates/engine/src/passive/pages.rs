//! What the pages of one list must agree on.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use mcpassay_wire::List;

use super::{Seen, Watcher};
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    SAME_SCOPE: "cache-scope-same-across-pages", Error, MODERN, ANY => {
        source: "2026-07-28/server/utilities/caching#interaction-with-pagination",
        expects: "Every page of a list has the same `cacheScope`.",
        why: "A cache that shares some pages between users and not others puts together a list that belongs to nobody.",
        repair: "Choose the scope once for the whole list: `private` if any page depends on the user.",
    }
}

#[derive(Default)]
pub struct Pages {
    hasher: RandomState,
    /// Of the latest page of each list, the hash of its `nextCursor` and its scope.
    latest: HashMap<List, (u64, &'static str)>,
}

impl Watcher for Pages {
    fn message(&mut self, seen: &Seen) {
        let Some(request) = seen.request() else { return };
        let Some(list) = List::of_method(request.method()) else { return };
        let page = &seen.message.json()["result"];
        let Some(scope) =
            ["public", "private"].into_iter().find(|word| page["cacheScope"] == *word)
        else {
            return;
        };
        let earlier = self.latest.insert(list, (self.hasher.hash_one(&page["nextCursor"]), scope));
        let cursor = request.params().get("cursor").map(|cursor| self.hasher.hash_one(cursor));
        if let Some((_, before)) = earlier.filter(|(issued, _)| Some(*issued) == cursor) {
            seen.recorder.check(&SAME_SCOPE, scope == before, || {
                let message = format!("a page is {scope}, but the page before it was {before}");
                FindingDraft::new(list.method(), message).at(seen.message, "/result/cacheScope")
            });
        }
    }
}
