//! Item 4: where credentials are kept, where they end up, and how they are renewed.

use std::ops::Range;

use mcpassay_model::Origin;
use mcpassay_model::security::find_keys;
use mcpassay_source::code::indicators::{self, CREDENTIAL_CARE, CREDENTIALS};
use mcpassay_source::code::secrets::{Certainty, Secret, is_credential_name, is_placeholder};
use mcpassay_source::code::settings::variables;
use mcpassay_source::tree::Content;

use super::prelude::*;

const MAX_REPORTED: usize = 50;
const QUESTION: &str = "Can its credential be replaced without a new release, is it scoped to this server alone, and how often is it rotated?";

rules! {
    gate: AUDIT;
    IN_SOURCE: "audit-secret-in-source", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/798.html",
        cwe: [798], owasp: [1],
        expects: "No credential is written into the code or into committed configuration.",
        why: "Everyone who can read the repository or the package has it, and it cannot be changed without a release.",
        repair: "Revoke the credential, since the history keeps it. Then read its successor from the environment or a secret store.",
    }
    LEAKED: "audit-secret-leaked", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/532.html",
        cwe: [532], owasp: [1],
        expects: "No credential appears in the server's logs or error messages.",
        why: "Hosts keep logs on disk, and errors go to the model and on into transcripts.",
        repair: "Leave headers, settings and URLs with keys out of logs and errors, or mask them first.",
    }
    RENEWABLE: "audit-credentials-renewable", Error, ALL, ANY => {
        source: "2026-07-28/basic/authorization",
        expects: "Credentials are refreshed, rotated, per user, or come from a managed identity. With no sign of that, this rule asks a person: it never fails.",
        why: "A key that never changes stays useful to whoever once saw it.",
        repair: "Use short-lived tokens, read the key again from a file or a secret store, or sign off how it is rotated.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let mut parts = match facts.source {
        Some(source) => {
            let mut parts = in_source(source);
            parts.push(renewal(facts, source));
            parts
        }
        None => all_untested(&[&IN_SOURCE, &RENEWABLE], NO_SOURCE),
    };
    match facts.live {
        Ok(live) => parts.extend(leaks(facts, live)),
        Err(why) => parts.push(Part::untested(&LEAKED, why).optional()),
    }
    parts
}

fn in_source(source: &Source) -> Vec<Part> {
    let rule = &IN_SOURCE;
    let of = |certainty| source.secrets.iter().filter(move |it| it.certainty == certainty);
    let failure = |it: &Secret| {
        // A hash of the value would let a reader test guesses, so the masked line tells two apart.
        Part::fail(rule, format!("{} is written into the file", it.what))
            .cause(&it.place.text)
            .at(&it.place)
    };
    let mut parts: Vec<_> = of(Certainty::Real).take(MAX_REPORTED).map(failure).collect();
    if let Some(first) = of(Certainty::Doubtful).next() {
        let others = of(Certainty::Doubtful).count() - 1;
        let others = if others == 0 {
            String::new()
        } else {
            format!(", as may {}", text::count(others, "more value"))
        };
        let seen = format!("{} at {} may be a credential{others}", first.what, first.place);
        let part = Part::ask(rule, seen, "Is each made up, or meant to be public?");
        parts.push(part.at_each(of(Certainty::Doubtful).map(|it| &it.place)));
    }
    if parts.is_empty() {
        let dummies = match of(Certainty::Dummy).count() {
            0 => String::new(),
            number => format!(", besides {}", text::count(number, "placeholder or test value")),
        };
        parts.push(
            Part::pass(rule, format!("no credential is written into the files{dummies}"))
                .shown([source.searched()]),
        );
    }
    let large = source
        .tree
        .files
        .iter()
        .filter(|file| file.content == Content::TooLarge)
        .map(|file| &file.path);
    let unread: Vec<_> = source.tree.skipped.iter().chain(large).collect();
    if !unread.is_empty() {
        let reason = format!(
            "links, special files, cache folders and files over 32 MiB are not read: {}",
            listed(unread)
        );
        parts.push(Part::untested(rule, reason).optional());
    }
    parts
}

fn renewal(facts: &Facts, source: &Source) -> Part {
    let code = source.code();
    let requests = facts.live.iter().flat_map(|live| &live.calls).flat_map(|call| &call.requests);
    let is_shown = requests.into_iter().any(|request| request.header("authorization").is_some());
    let is_credential = |name: &str| {
        is_credential_name(name) || ["_KEY", "_PAT"].iter().any(|it| name.ends_with(it))
    };
    let read = || variables(&code).into_iter().find(|it| is_credential(&it.value));
    let uses = CREDENTIALS.find(&code).or_else(|| Some(read()?.place));
    let care = indicators::shown(&CREDENTIAL_CARE, &code);
    if !care.is_empty() {
        let message = format!("the code shows signs of {}", listed(care.iter().map(|it| it.0)));
        Part::pass(&RENEWABLE, message).at_each(care.iter().map(|it| &it.1))
    } else if uses.is_some() || is_shown {
        let seen = "the server uses a credential, with no sign of refresh, rotation, per-user credentials or managed identity";
        Part::ask(&RENEWABLE, seen, QUESTION).at_each(&uses)
    } else if code.iter().all(|file| file.is_bundle()) {
        Part::ask(&RENEWABLE, "there is no code of the author's to read", QUESTION)
            .shown([source.searched()])
    } else {
        Part::pass(&RENEWABLE, "the code shows no use of credentials").shown([source.searched()])
    }
}

fn leaks(facts: &Facts, live: &Observed) -> Vec<Part> {
    let written = facts
        .source
        .into_iter()
        .flat_map(|it| &it.secrets)
        .filter(|it| it.certainty == Certainty::Real);
    let held = live.credentials.iter().map(|(name, value)| (format!("the value of {name}"), value));
    let known: Vec<_> = held.chain(written.map(|it| (it.what.clone(), &it.value))).collect();
    let sent: String =
        live.calls.iter().map(|call| call.exchange.sent.params().to_string()).collect();
    // What it is, where, and whether it is certainly the server's own.
    let find = |text: &str| -> Option<(String, Range<usize>, bool)> {
        let own = known.iter().find_map(|(what, value)| {
            Some((what.clone(), text.find(*value).map(|at| at..at + value.len())?, true))
        });
        let is_telling = |value: &str| !is_placeholder(value) && !sent.contains(value);
        own.or_else(|| {
            let key =
                find_keys(text).into_iter().find(|key| is_telling(&text[key.range.clone()]))?;
            Some((key.kind.to_owned(), key.range, !key.kind.contains("JSON Web")))
        })
    };
    let log = live.output.iter().map(|output| ("log", Origin::Stderr, output.log.clone(), None));
    let noise = live
        .output
        .iter()
        .flat_map(|it| &it.noise)
        .map(|(line, _)| ("stdout", Origin::Received, line.text.clone(), None));
    let errors = live
        .every_call()
        .filter(|call| call.is_error())
        .map(|call| ("error message", Origin::Received, call.words(), Some(call)));
    let mut parts: Vec<Part> = Vec::new();
    for (kind, origin, text, call) in log.chain(noise).chain(errors) {
        for key in find_keys(&text).into_iter().take(100) {
            facts.plan.redactor.learn_late(&text[key.range]);
        }
        let Some((what, range, is_certain)) =
            find(&text).filter(|_| parts.iter().all(|it| it.cause != kind))
        else {
            continue;
        };
        let part = Part::fail_or_ask(
            &LEAKED,
            is_certain,
            format!("the server's {kind} holds {what}"),
            "Does it open anything?",
        );
        let part = part.cause(kind).about(call.map_or("server".to_owned(), Call::subject));
        parts.push(
            part.shown(call.map(|it| it.exchange.sent.evidence()))
                .shown([line_of(origin, &text, range)]),
        );
    }
    let errors = live.every_call().filter(|call| call.is_error()).count();
    let lines = live.output.as_ref().map_or(0, |it| it.log.lines().count());
    let read = format!("{} and {}", text::count(lines, "log line"), text::count(errors, "error"));
    if parts.is_empty() && lines + errors == 0 {
        parts.push(
            Part::untested(&LEAKED, "the server gave no log line and no error to read").optional(),
        );
    } else if parts.is_empty() {
        let sought = Evidence::observed(format!(
            "sought {} and keys of known formats",
            text::count(known.len(), "known credential")
        ));
        parts.push(Part::pass(&LEAKED, format!("no credential is in {read}")).shown([sought]));
    }
    parts
}

/// The line of `text` that holds `range`, with that marked.
pub fn line_of(origin: Origin, text: &str, range: Range<usize>) -> Evidence {
    let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    let end = text[range.end..].find('\n').map_or(text.len(), |at| range.end + at);
    Evidence::excerpt(
        origin,
        &text.as_bytes()[start..end],
        Some(range.start - start..range.end - start),
    )
}
