//! Following a list to its last page.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use mcpassay_model::{Era, Evidence, text};
use serde_json::{Value, json};

use crate::http::mirrored_parameters;
use crate::json::Cut;
use crate::{Client, Event, Exchange, LimitExceeded, Purpose, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];

    pub fn of_method(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|list| list.method() == method)
    }

    pub fn method(self) -> &'static str {
        ["tools/list", "resources/list", "resources/templates/list", "prompts/list"][self as usize]
    }

    /// The member of the result that holds the entries.
    pub fn member(self) -> &'static str {
        ["tools", "resources", "resourceTemplates", "prompts"][self as usize]
    }

    pub fn capability(self) -> &'static str {
        ["tools", "resources", "resources", "prompts"][self as usize]
    }

    /// The member that identifies an entry.
    pub fn key(self) -> &'static str {
        ["name", "uri", "uriTemplate", "name"][self as usize]
    }

    pub fn noun(self) -> &'static str {
        ["tool", "resource", "template", "prompt"][self as usize]
    }
}

#[derive(Debug)]
pub struct Listing {
    pub entries: Vec<Value>,
    pub pages: usize,
    /// The first request and its answer.
    pub first_page: Vec<Evidence>,
    pub stop: Stop,
}

/// Why no further page was fetched.
#[derive(Debug)]
pub enum Stop {
    LastPage,
    /// This page was rejected, went unanswered, or had no array of entries.
    Failed(Box<Exchange>),
    /// This page handed out a cursor that an earlier one had.
    Looped(Vec<Evidence>),
    OverLimit(LimitExceeded),
    /// The lists do not fit in the memory that we allow ourselves, which may not be their fault.
    TooLarge(Vec<Evidence>),
}

impl Client {
    pub async fn list(&self, list: List, purpose: Purpose) -> Listing {
        let limits = self.0.options.limits;
        let mut listing =
            Listing { entries: Vec::new(), pages: 0, first_page: Vec::new(), stop: Stop::LastPage };
        let (hasher, mut cursors, mut params) = (RandomState::new(), HashSet::new(), Value::Null);
        let mut weights = lock(&self.0.state).list_weights;
        weights[list as usize] = 0;
        listing.stop = loop {
            let exchange =
                self.exchange(self.request(list.method(), params).purpose(purpose)).await;
            if listing.pages == 0 {
                listing.first_page = exchange.evidence(&format!("/result/{}", list.member()));
            }
            let Some((page, result)) = exchange
                .message()
                .zip(exchange.result().filter(|result| result[list.member()].is_array()))
            else {
                break Stop::Failed(Box::new(exchange));
            };
            listing.pages += 1;
            weights[list as usize] += page.parsed.weight;
            // An empty string is a cursor like any other.
            let cursor = result
                .get("nextCursor")
                .filter(|cursor| cursor.is_string() || cursor.is_number())
                .cloned();
            let proof = || exchange.evidence("/result/nextCursor");
            let exceeded = |limit, what_happened: String| {
                Stop::OverLimit(LimitExceeded {
                    limit,
                    what_happened: format!("{what_happened} in {}", list.method()),
                    evidence: proof(),
                })
            };
            if cursor.as_ref().is_some_and(|cursor| !cursors.insert(hasher.hash_one(cursor))) {
                break Stop::Looped(proof());
            }
            let stop = if page.parsed.cut == Some(Cut::TooHeavy)
                || weights.iter().sum::<usize>() > limits.parsed_size()
            {
                Some(Stop::TooLarge(proof()))
            } else if listing.entries.len() + result[list.member()].as_array().map_or(0, Vec::len)
                > limits.items
            {
                Some(exceeded(
                    "items",
                    format!("listed more than {}", text::count(limits.items, list.noun())),
                ))
            } else if cursor.is_some() && listing.pages >= limits.pages {
                Some(exceeded(
                    "pages",
                    format!("still had a next page after {}", text::count(limits.pages, "page")),
                ))
            } else {
                None
            };
            if let Some(stop) = stop {
                break stop;
            }
            listing.entries.extend(take_entries(exchange, list));
            let Some(cursor) = cursor else { break Stop::LastPage };
            params = json!({"cursor": cursor});
        };
        if let Stop::OverLimit(exceeded) = &listing.stop {
            self.0.router.recorder.record(Event::OverLimit(exceeded.clone()));
        }
        if let Stop::OverLimit(_) | Stop::TooLarge(_) = listing.stop {
            (listing.entries, weights[list as usize]) = (Vec::new(), 0);
        }
        lock(&self.0.state).list_weights = weights;
        if list == List::Tools {
            let is_complete = matches!(listing.stop, Stop::LastPage);
            self.0.options.guard.tools_listed(&listing.entries, is_complete);
        }
        if list == List::Tools && self.revision().era() == Era::Modern && listing.pages > 0 {
            self.mirror_parameters_of(&listing.entries);
        }
        listing
    }

    /// Learns which arguments these tools want repeated in headers.
    fn mirror_parameters_of(&self, tools: &[Value]) {
        let mirrored = tools.iter().filter_map(|tool| {
            Some((tool["name"].as_str()?.to_owned(), mirrored_parameters(&tool["inputSchema"])))
        });
        *lock(&self.0.mirrored) =
            mirrored.filter(|(_, parameters)| !parameters.is_empty()).collect();
    }
}

/// Moves the entries out if nothing else holds the page, since a copy would double a large list.
fn take_entries(exchange: Exchange, list: List) -> Vec<Value> {
    let entries = match exchange.reply.map(Arc::try_unwrap) {
        Ok(Ok(mut page)) => page.parsed.value["result"][list.member()].take(),
        Ok(Err(shared)) => shared.json()["result"][list.member()].clone(),
        Err(_) => Value::Null,
    };
    if let Value::Array(entries) = entries { entries } else { Vec::new() }
}
