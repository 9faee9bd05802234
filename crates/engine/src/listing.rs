//! Listing all that a server offers, and holding that against the capabilities that it declared.

use std::collections::{HashMap, HashSet};

use mcpassay_model::{Era, RunError};
use mcpassay_wire::{Exchange, List, Listing, Purpose, Stop, code};

use crate::context::GateContext;
use crate::prelude::*;

rules! {
    gate: CONFORMANCE;
    TOOLS_DECLARED: "tools-capability-declared", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#capabilities",
        expects: "A server that lists tools declares the `tools` capability.",
        why: "Clients do not ask for what was not declared, so the tools stay invisible.",
        repair: "Add `\"tools\": {}` to the server's capabilities.",
    }
    RESOURCES_DECLARED: "resources-capability-declared", Error, ALL, ANY => {
        source: "2026-07-28/server/resources#capabilities",
        expects: "A server that lists resources or templates declares the `resources` capability.",
        why: "Clients do not ask for what was not declared, so the resources stay invisible.",
        repair: "Add `\"resources\": {}` to the server's capabilities.",
    }
    PROMPTS_DECLARED: "prompts-capability-declared", Error, ALL, ANY => {
        source: "2026-07-28/server/prompts#capabilities",
        expects: "A server that lists prompts declares the `prompts` capability.",
        why: "Clients do not ask for what was not declared, so the prompts stay invisible.",
        repair: "Add `\"prompts\": {}` to the server's capabilities.",
    }
    TOOLS_SERVED: "tools-list-served", Error, MODERN, ANY => {
        source: "2026-07-28/server/tools#capabilities",
        expects: "A server that declares `tools` answers `tools/list`.",
        why: "A host lists tools as soon as it connects, and shows the server as broken or empty if that fails.",
        repair: "Answer `tools/list`, with an empty array if need be, or stop declaring the capability.",
    }
    TOOLS_SERVED_LEGACY: "tools-list-served-legacy", Error, LEGACY, ANY => {
        source: "2025-11-25/server/tools#capabilities",
        expects: "A server that declares `tools` answers `tools/list`.",
        why: "A host lists tools as soon as it connects, and shows the server as broken or empty if that fails.",
        repair: "Answer `tools/list`, with an empty array if need be, or stop declaring the capability.",
    }
    RESOURCES_SERVED: "resources-list-served", Error, MODERN, ANY => {
        source: "2026-07-28/server/resources#capabilities",
        expects: "A server that declares `resources` answers `resources/list`.",
        why: "Hosts trust the declaration, and report an error to the user when the list fails.",
        repair: "Answer `resources/list`, with an empty array if need be, or stop declaring the capability.",
    }
    RESOURCES_SERVED_LEGACY: "resources-list-served-legacy", Warning, LEGACY, ANY => {
        source: "2025-11-25/server/resources#capabilities",
        expects: "A server that declares `resources` answers `resources/list`.",
        why: "Hosts trust the declaration, and report an error to the user when the list fails.",
        repair: "Answer `resources/list`, with an empty array if need be, or stop declaring the capability.",
    }
    PROMPTS_SERVED: "prompts-list-served", Error, MODERN, ANY => {
        source: "2026-07-28/server/prompts#capabilities",
        expects: "A server that declares `prompts` answers `prompts/list`.",
        why: "Hosts trust the declaration, and report an error to the user when the list fails.",
        repair: "Answer `prompts/list`, with an empty array if need be, or stop declaring the capability.",
    }
    PROMPTS_SERVED_LEGACY: "prompts-list-served-legacy", Warning, LEGACY, ANY => {
        source: "2025-11-25/server/prompts#capabilities",
        expects: "A server that declares `prompts` answers `prompts/list`.",
        why: "Hosts trust the declaration, and report an error to the user when the list fails.",
        repair: "Answer `prompts/list`, with an empty array if need be, or stop declaring the capability.",
    }
    LIST_ENDS: "page-list-ends", Error, ALL, ANY => {
        source: "2026-07-28/server/utilities/pagination#response-format",
        covers: [],
        expects: "Following `nextCursor` leads to a last page.",
        why: "A client that follows a looping cursor never finishes, and one whose next page is rejected has only part of the list.",
        repair: "Accept every cursor that you hand out, and leave `nextCursor` out of the last page. An empty string is a cursor too.",
    }
    TOOL_NAMES_UNIQUE: "tools-name-unique", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool-names",
        expects: "No two tools share a name.",
        why: "A call names its tool and nothing else, so only one of them can be reached. Model APIs reject the duplicate.",
        repair: "Rename one of the tools, or stop listing it twice.",
    }
    PROMPT_NAMES_UNIQUE: "prompts-name-unique", Warning, ALL, ANY => {
        source: "2026-07-28/server/prompts#prompt",
        expects: "No two prompts share a name.",
        why: "A prompt is fetched by name, so only one of them can be reached.",
        repair: "Rename one of the prompts, or stop listing it twice.",
    }
}

/// What a server lists in one revision.
#[derive(Default)]
pub struct Listings {
    listings: HashMap<List, Listing>,
}

impl Listings {
    pub fn entries(&self, list: List) -> &[Value] {
        self.listings.get(&list).map_or(&[], |listing| &listing.entries)
    }

    /// The entries that have a name or URI, each once.
    pub fn named(&self, list: List) -> impl Iterator<Item = (&str, &Value)> {
        let mut seen = HashSet::new();
        self.entries(list).iter().filter_map(move |entry| {
            Some((entry[list.key()].as_str().filter(|name| seen.insert(*name))?, entry))
        })
    }

    /// How many pages the list has, if it was served whole.
    pub fn pages(&self, list: List) -> Option<usize> {
        let listing = self.listings.get(&list)?;
        (matches!(listing.stop, Stop::LastPage) && listing.pages > 0).then_some(listing.pages)
    }

    /// Why no further page was fetched, if the list was asked for.
    pub fn stop(&self, list: List) -> Option<&Stop> {
        self.listings.get(&list).map(|listing| &listing.stop)
    }

    pub fn keep_only(&mut self, kept: List) {
        let others = self.listings.iter_mut().filter(|(list, _)| **list != kept);
        others.for_each(|(_, listing)| listing.entries = Vec::new());
    }

    pub fn take(&mut self, list: List) -> Vec<Value> {
        self.listings.remove(&list).map(|listing| listing.entries).unwrap_or_default()
    }

    /// Whether a list that should have been there could not be fetched whole.
    pub fn is_incomplete(&self) -> bool {
        self.listings.values().any(|listing| !matches!(listing.stop, Stop::LastPage))
    }
}

/// Fetches these lists. With `is_thorough`, also those whose capability was not declared.
pub async fn list_all(cx: &GateContext<'_>, lists: &[List], is_thorough: bool) -> Listings {
    let mut listings = Listings::default();
    for &list in lists {
        let is_declared = cx.opening.declares(list.capability());
        let is_unknown = !cx.opening.capabilities.is_object();
        if !(is_declared || is_unknown || is_thorough || list == List::Tools) {
            continue;
        }
        let Some(client) = cx.session.client().await else { break };
        cx.step(list.method());
        let mut listing = if is_declared {
            client.list(list, Purpose::Ordinary).await
        } else {
            cx.list_undeclared(&client, list).await
        };
        if let Stop::Failed(exchange) = &listing.stop {
            cx.session.note_failure(exchange).await;
        }
        if is_declared {
            check_served(cx, list, &listing);
        }
        if !is_unknown {
            check_declared(&cx.recorder, list, is_declared, &listing);
        }
        check_unique(&cx.recorder, list, &listing);
        // Nothing obliges a server to have a list of templates.
        let is_absent = matches!(&listing.stop, Stop::Failed(exchange) if !is_declared || list == List::Templates && exchange.error().is_some());
        if is_absent {
            listing.stop = Stop::LastPage;
        }
        listings.listings.insert(list, listing);
    }
    cx.run.store.tools.add_listed(listings.named(List::Tools).map(|(name, _)| name));
    listings
}

fn check_served(cx: &GateContext, list: List, listing: &Listing) {
    let recorder = &cx.recorder;
    let served = match (list, cx.revision.era()) {
        (List::Tools, Era::Modern) => Some(&TOOLS_SERVED),
        (List::Tools, Era::Legacy) => Some(&TOOLS_SERVED_LEGACY),
        (List::Resources, Era::Modern) => Some(&RESOURCES_SERVED),
        (List::Resources, Era::Legacy) => Some(&RESOURCES_SERVED_LEGACY),
        (List::Prompts, Era::Modern) => Some(&PROMPTS_SERVED),
        (List::Prompts, Era::Legacy) => Some(&PROMPTS_SERVED_LEGACY),
        (List::Templates, _) => None,
    };
    let method = list.method();
    match &listing.stop {
        Stop::Failed(exchange) if is_denied(exchange) => {
            let run_error =
                RunError::new(format!("{method} was denied: the server {}", exchange.outcome()));
            let help = "Log in with `mcpassay login`, or pass credentials that allow it with --header 'Authorization: Bearer TOKEN'.";
            let help = if exchange.status() == Some(429) { "Wait, and try again." } else { help };
            recorder.store.stop_with(run_error.help(help).evidence(exchange.evidence("")));
        }
        // The passive rules have reported a cursor that is not a string.
        Stop::Failed(exchange) if exchange.sent.params()["cursor"].is_number() => {}
        Stop::Failed(exchange) if exchange.error().is_some() && listing.pages > 0 => {
            let message =
                format!("for page {}, the server {}", listing.pages + 1, exchange.outcome());
            recorder
                .fail(&LIST_ENDS, FindingDraft::new(method, message).exchange(exchange, "/error"));
        }
        Stop::Failed(exchange) if exchange.error().is_some() => {
            let message = format!(
                "the {} capability is declared, but the server {}",
                list.capability(),
                exchange.outcome()
            );
            let is_unimplemented = exchange.error_code() == Some(code::METHOD_NOT_FOUND);
            let draft = FindingDraft::new(method, message).exchange(exchange, "/error");
            match served {
                Some(rule) => recorder.fail(rule, draft),
                None if is_unimplemented => {}
                None => recorder.fail(
                    &LIST_ENDS,
                    draft
                        .at_most(Severity::Warning)
                        .help("Answer with an empty array if there are no templates."),
                ),
            }
        }
        // The passive rules have reported these.
        Stop::Failed(_) | Stop::OverLimit(_) => {
            served.into_iter().for_each(|rule| {
                recorder.not_tested(rule, "the list did not arrive whole, which is reported above")
            });
        }
        Stop::TooLarge(evidence) => {
            let room = text::size(cx.run.server.options().limits.parsed_size());
            let run_error = RunError::new(format!(
                "with {method}, the server's lists need more than {room} of memory"
            ));
            let help = "Check that the list ends. If it is meant to be this large, raise --limit message_size=SIZE.";
            recorder.store.stop_with(run_error.help(help).evidence(evidence.clone()));
        }
        Stop::Looped(evidence) => {
            let message = format!(
                "page {} hands out a cursor that was already followed, so the list never ends",
                listing.pages
            );
            recorder
                .fail(&LIST_ENDS, FindingDraft::new(method, message).evidence(evidence.clone()));
        }
        Stop::LastPage => {
            served.into_iter().chain([&LIST_ENDS]).for_each(|rule| recorder.pass(rule))
        }
    }
}

fn check_declared(recorder: &CheckRecorder, list: List, is_declared: bool, listing: &Listing) {
    let rule = match list {
        List::Tools => &TOOLS_DECLARED,
        List::Resources | List::Templates => &RESOURCES_DECLARED,
        List::Prompts => &PROMPTS_DECLARED,
    };
    recorder.check(rule, is_declared || listing.entries.is_empty(), || {
        let listed = text::count(listing.entries.len(), list.noun());
        let message = format!(
            "{} lists {listed}, but the {} capability is not declared",
            list.method(),
            list.capability()
        );
        FindingDraft::server(message).evidence(listing.first_page.clone())
    });
}

pub fn check_unique(recorder: &CheckRecorder, list: List, listing: &Listing) {
    let rule = match list {
        List::Tools => &TOOL_NAMES_UNIQUE,
        List::Prompts => &PROMPT_NAMES_UNIQUE,
        List::Resources | List::Templates => return,
    };
    // A list that loops repeats its entries, which is the same problem.
    if !matches!(listing.stop, Stop::LastPage) {
        return;
    }
    let mut firsts = HashMap::new();
    for (name, entry) in
        listing.entries.iter().filter_map(|entry| Some((entry["name"].as_str()?, entry)))
    {
        let first: &Value = firsts.entry(name).or_insert(entry);
        recorder.check(rule, std::ptr::eq(first, entry), || {
            let message =
                format!("{} lists more than one {} of this name", list.method(), list.noun());
            FindingDraft::new(crate::draft::named(list.noun(), name), message)
                .entry(first, "/name")
                .entry(entry, "/name")
        });
    }
}

/// Whether the request was turned away for its credentials or its rate, which is not the server's fault.
pub fn is_denied(exchange: &Exchange) -> bool {
    matches!(exchange.status(), Some(401 | 402 | 403 | 429))
}
