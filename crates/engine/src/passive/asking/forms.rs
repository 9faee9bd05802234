//! The forms that a server asks the user to fill in.

use std::sync::LazyLock;

use mcpassay_model::secrets::is_credential_name;
use regex::bytes::{Regex, RegexBuilder};

use crate::passive::node::Node;
use crate::prelude::*;

/// A request for something of the user's, with the first words for that thing.
static REQUEST: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let request = r"(?:^|[.:!] |please )(?:enter|provide|paste|type) your (\w+(?: \w+){0,3})";
    RegexBuilder::new(request).unicode(false).build().ok()
});

rules! {
    gate: CONFORMANCE;
    FIELDS: "elicit-form-fields", Error, revision::ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#form-mode-elicitation-requests",
        expects: "A form elicitation has a `message` and a `requestedSchema`, and no `mode` but `form`.",
        why: "Clients reject the request, so the user is never asked.",
        repair: "Send `{\"message\": \"...\", \"requestedSchema\": {\"type\": \"object\", \"properties\": {...}}}`.",
    }
    FLAT: "elicit-form-schema-flat", Error, revision::ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#requested-schema",
        expects: "A form's fields are strings, numbers, booleans or choices, with nothing nested.",
        why: "Hosts draw one control for each field, and reject a form with anything else.",
        repair: "Give each part of an object a field of its own with a plain `type`. An array may only be a choice of several, from 2025-11-25.",
    }
    NO_SECRETS: "elicit-form-no-secrets", Warning, revision::ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#form-mode-security",
        covers: ["elicit-form-no-secrets", "elicit-no-sensitive-data"],
        expects: "A form does not ask for a password, a key, a token or card details.",
        why: "What is typed into a form passes through the host, its logs and perhaps the model.",
        repair: "Send the user to a page of your own with a URL elicitation, or take the secret from the server's configuration.",
    }
    NO_LINKS: "elicit-form-no-links", Warning, revision::URL_ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#safe-url-handling",
        expects: "A form does not invite the user to open a link.",
        why: "Hosts do not make it clickable, and it skips the check that they give a URL elicitation.",
        repair: "Use `\"mode\": \"url\"` to send the user to a page.",
    }
}

pub fn check(params: &Node) {
    let params = params.under(&FIELDS);
    prose(&params.required("message").string());
    let schema = params.required("requestedSchema").object().under(&FLAT);
    schema.required("type").one_of(&["object"]);
    schema.optional("required").items().for_each(|name| _ = name.string());
    for (name, field) in schema.required("properties").members() {
        let field = field.object();
        kind(&field);
        let title = field.optional("title").string();
        let is_choice = ["enum", "oneOf"].iter().any(|key| field.optional(key).value().is_some());
        let is_typed_in = !is_choice && field.optional("type").as_str() != Some("boolean");
        let is_secret = is_typed_in && [name].into_iter().chain(title.as_str()).any(names_secret);
        field.seen.recorder.check(&NO_SECRETS, !is_secret, || secret_fault(&field));
        prose(&title);
        prose(&field.optional("description").string());
    }
}

fn kind(field: &Node) {
    let (recorder, kind) = (field.seen.recorder, field.optional("type"));
    // Schema generators write an optional field or an enum in these ways, and some hosts cope.
    if field.value().is_some() && kind.as_str().is_none() {
        let draft = field.draft("has no single type, so strict clients reject the form");
        return recorder.fail(&FLAT, draft.at_most(Severity::Warning));
    }
    if kind.as_str() == Some("array") && field.seen.revision.has(revision::MULTIPLE_CHOICE) {
        let items = field.optional("items");
        let has_choices = ["enum", "anyOf"].iter().any(|key| items.optional(key).value().is_some());
        field.check(has_choices, |_| "is an array, but not of fixed choices".to_owned());
    } else if kind.one_of(&["string", "number", "integer", "boolean"]).as_str() == Some("string") {
        let format = field.optional("format");
        if format.as_str().is_some_and(|it| !["email", "uri", "date", "date-time"].contains(&it)) {
            let draft = format.draft("is none of email, uri, date and date-time");
            recorder.fail(&FLAT, draft.at_most(Severity::Warning));
        }
    }
}

fn prose(node: &Node) {
    let Some(words) = node.as_str().map(|words| text::shorten(words, 4000).to_lowercase()) else {
        return;
    };
    if asks_for_secret(&words) {
        node.seen.recorder.fail(&NO_SECRETS, secret_fault(node));
    }
    node.under(&NO_LINKS).check(!invites_click(&words), |_| "holds a link to open".to_owned());
}

/// The words that ask for a secret and the field that takes it are one problem.
fn secret_fault<'a>(node: &Node<'a>) -> FindingDraft<'a> {
    node.draft("seems to ask for a secret").cause("")
}

/// In a form, a bare `token` may be a currency, and `authorization` or `pass` a document.
fn names_secret(name: &str) -> bool {
    let name = text::shorten(name, 200).to_lowercase();
    is_credential_name(&name) && !matches!(name.trim(), "token" | "authorization" | "pass")
}

fn asks_for_secret(words: &str) -> bool {
    let mut requests = REQUEST.iter().flat_map(|request| request.captures_iter(words.as_bytes()));
    requests.any(|request| {
        let thing = String::from_utf8_lossy(&request[1]);
        let mut ends = thing.match_indices(' ').map(|(at, _)| at).chain([thing.len()]);
        ends.any(|end| names_secret(&thing[..end]))
    })
}

/// An address that is only an example, or the subject of the question, is no invitation.
fn invites_click(words: &str) -> bool {
    const VERBS: [&str; 10] =
        ["open", "visit", "click", "go", "see", "follow", "read", "review", "sign", "log"];
    let has_verb = || words.split(|c: char| !c.is_alphabetic()).any(|word| VERBS.contains(&word));
    let is_example =
        ["e.g.", "example:", "for example", "such as"].iter().any(|it| words.contains(it));
    let has_address = words.contains("https://") || words.contains("http://");
    words.contains("](http") || has_address && !is_example && has_verb()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_secret_from_a_name_that_only_mentions_one() {
        for name in ["password", "dbPassword", "OPENAI_API_KEY", "Card number", "cvv", "pin"] {
            assert!(names_secret(name), "{name}");
        }
        for name in ["password_hint", "max_tokens", "page_token", "secret_name", "email", "key"] {
            assert!(!names_secret(name), "{name}");
        }
        assert!(asks_for_secret("please enter your github access token."));
        assert!(!asks_for_secret("never enter your password here."));
    }

    #[test]
    fn tells_a_link_from_an_example() {
        assert!(invites_click("visit https://a.example/terms first"));
        assert!(!invites_click("the page to open, e.g. https://a.example"));
        assert!(!invites_click("delete the hook https://a.example/hook?"));
    }
}
