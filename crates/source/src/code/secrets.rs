//! Credentials written into files, told apart from placeholders and test dummies.

use std::collections::HashSet;
use std::ops::Range;

use mcpassay_model::MASK;
use mcpassay_model::secrets::{self, Secrecy, Strength, secrecy, strength};
use mcpassay_model::security::{Key, find_keys};

use crate::pattern::Pattern;
use crate::tree::{File, Place, Role, Tree};

const MAX_PER_FILE: usize = 200;
const MAX_ITEMS: usize = 2000;

/// Names that say that their value is made up, or guards nothing for long.
static OTHER_NAME: Pattern = Pattern::new(r"(?i)csrf|example|sample|dummy|fake|mock|test");
static PUBLIC_NAME: Pattern = Pattern::new(
    r"(?i)public|publishable|anon|posthog|segment|amplitude|mixpanel|analytics|telemetry|algolia|firebase|sentry|honeycomb|rudder",
);
static ASSIGNED: Pattern = Pattern::new(concat!(
    r#"(?i:key|secret|token|passw(?:or)?d)()["'\]]*[ \t]*(?:: *&?\w+ *|string *)?(?::=|=>?|:|\|\||\?\?|,|\) or)[ \t]*"#,
    r#"(?:(?:\(?\n[ \t]*)?["'`]([^\s"'`]{8,})["'`]|([^\s"'`]{8,})[ \t]*(?:#.*)?$)"#,
));
/// A flag of a command line, or a Dockerfile's `ENV` without an equals sign.
static PASSED: Pattern = Pattern::new(concat!(
    r#"(?:ENV +(\w*(?:KEY|SECRET|TOKEN|PASSWORD)) +|--([\w-]*(?:[kK]ey|secret|token|password))(?:["'],\s*["']|[= ]))"#,
    r#"["']?([^\s"'`]{8,})"#,
));
/// Source code has more kinds of made-up value than a running server shows.
static PLACEHOLDER: Pattern = Pattern::new(concat!(
    r"(?i)sample|dummy|fake|mock|change[-_]?(me|this|it)|replace|insert|your|todo|invalid|foobar",
    r"|(\A|[-_.])(test|testing|demo|dev|my|here|none|null|not)([-_.\d]|\z)|[-_]test|xxxx|\*\*\*|\.\.\.|000000|123456|abcdef|qwerty",
    r"|[<{]\w|\$[{(]|\A[$%]\w+%?\z|%s",
));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// A placeholder, or a value made up for a test.
    Dummy,
    /// Only a person can say.
    Doubtful,
    Real,
}

pub struct Secret {
    /// Such as `the value of API_KEY`.
    pub what: String,
    pub value: String,
    /// With the value masked.
    pub place: Place,
    pub certainty: Certainty,
}

/// Whether a variable of this name holds nothing but a credential. `PROJECT_KEY` and `MAX_TOKENS` do not.
pub fn is_credential_name(name: &str) -> bool {
    secrecy(name) >= Secrecy::Likely
}

pub fn is_placeholder(value: &str) -> bool {
    secrets::is_placeholder(value)
        || PLACEHOLDER.is_match(value)
        || value.bytes().collect::<HashSet<_>>().len() < 5
}

pub fn find(tree: &Tree) -> Vec<Secret> {
    let is_searched = |file: &&File| {
        file.role != Role::Vendored
            && !matches!(file.extension(), "lock" | "sum" | "map" | "svg")
            && !file.name().contains("-lock.")
    };
    let mut secrets: Vec<_> = tree.files.iter().filter(is_searched).flat_map(in_file).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.certainty));
    secrets.truncate(MAX_ITEMS);
    secrets
}

fn in_file(file: &File) -> Vec<Secret> {
    let text = file.text();
    let mut found: Vec<(String, Range<usize>, Certainty)> = Vec::new();
    let is_live = matches!(file.role, Role::Code | Role::Built | Role::Config | Role::Other);
    let is_test = |at: usize| file.role == Role::Test || at >= file.production_text().len();
    // What is a credential only by where it stands counts for less outside live code.
    let by_position = |at: usize| match () {
        _ if is_test(at) || file.role == Role::Docs => Certainty::Dummy,
        _ if !is_live || file.is_comment(at) || file.is_bundle() || is_api_description(file) => {
            Certainty::Doubtful
        }
        _ => Certainty::Real,
    };
    for Key { kind, range } in find_keys(text).into_iter().take(MAX_PER_FILE) {
        let (value, at) = (&text[range.clone()], range.start);
        let (is_pem, is_in_url) = (kind.contains("private"), kind.contains("URL"));
        // A signed token expires, and some kinds of key are meant to be published.
        let may_be_harmless =
            ["eyJ", "AIza", "GOCSPX", "sk_test_"].iter().any(|it| value.starts_with(it));
        let certainty = match () {
            _ if is_in_url || kind.contains("bearer") => {
                let host =
                    text[range.end..].split([':', '/', '"', '\'', '\n']).next().unwrap_or_default();
                let is_local = is_in_url && (!host.contains('.') || host.starts_with("@127."));
                let most =
                    if is_local || may_be_harmless { Certainty::Doubtful } else { Certainty::Real };
                check(value, if is_in_url { "password" } else { "" })
                    .unwrap_or(Certainty::Dummy)
                    .min(most)
                    .min(by_position(at))
            }
            _ if !is_pem && is_placeholder(value) => Certainty::Dummy,
            _ if is_test(at) && (may_be_harmless || is_pem) => Certainty::Dummy,
            _ if is_test(at) || !is_live && !file.is_script() || may_be_harmless => {
                Certainty::Doubtful
            }
            // `sk-` alone also begins ordinary names.
            _ if value.starts_with("sk-") && strength(value) < Strength::Random => {
                Certainty::Doubtful
            }
            _ => Certainty::Real,
        };
        found.push((kind.to_owned(), range, certainty));
    }
    for (what, range, certainty) in assignments(file) {
        if found.iter().all(|(_, known, _)| known.end <= range.start || range.end <= known.start) {
            let certainty = certainty.min(by_position(range.start));
            found.push((what, range, certainty));
        }
    }
    let values: Vec<_> = found.iter().map(|(_, range, _)| &text[range.clone()]).collect();
    let secret = |(what, range, certainty): &(String, Range<usize>, Certainty)| {
        let mut place = file.at(range.start);
        let start = |value: &str| value[..value.floor_char_boundary(100)].to_owned();
        for value in &values {
            place.text = place.text.replace(value, MASK);
            // A long value is cut off with the line.
            if let Some(at) = place.text.find(&start(value)) {
                place.text.replace_range(at.., MASK);
            }
        }
        Secret {
            what: what.clone(),
            value: text[range.clone()].to_owned(),
            place,
            certainty: *certainty,
        }
    };
    found.iter().map(secret).collect()
}

/// Such a file is full of example values.
fn is_api_description(file: &File) -> bool {
    let start = &file.text()[..file.text().floor_char_boundary(400)];
    start.contains("openapi") || start.contains("swagger")
}

/// Values that are credentials by where they stand.
fn assignments(file: &File) -> Vec<(String, Range<usize>, Certainty)> {
    let text = file.text();
    let takes_bare_values = !file.is_script() || file.extension() == "sh";
    let named = ASSIGNED.all(text).take(MAX_PER_FILE * 10).filter_map(|hit| {
        let (before, after) = file.around(hit.range(1).start);
        let name =
            before.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).next()?;
        let group = if hit.group(2).is_empty() && takes_bare_values { 3 } else { 2 };
        let value = hit.group(group);
        // After a comma stands a default, as in `getenv("KEY", "value")`, or just the next item of a list.
        let is_listed = after.trim_start_matches(['"', '\'', ']', ' ']).starts_with(',')
            && !before.contains("env");
        if value.is_empty() || is_listed || OTHER_NAME.is_match(name) {
            return None;
        }
        if !is_credential_name(name) {
            // `STRIPE_KEY` may be one, and `CACHE_KEY` is not.
            let may_be = name.ends_with("_KEY")
                && value.len() >= 20
                && check(value, name) == Some(Certainty::Real);
            return may_be
                .then(|| (format!("the value of {name}"), hit.range(group), Certainty::Doubtful));
        }
        let is_public = PUBLIC_NAME.is_match(before)
            || ["pk_", "pk.", "phc_", "0x", "GOCSPX-"].iter().any(|it| value.starts_with(it));
        Some((
            format!("the value of {name}"),
            hit.range(group),
            check(value, name)?.min(if is_public { Certainty::Doubtful } else { Certainty::Real }),
        ))
    });
    let passed = PASSED.all(text).take(MAX_PER_FILE).filter_map(|hit| {
        let name = hit.value();
        let is_credential = is_credential_name(name) && !OTHER_NAME.is_match(name);
        let most = if PUBLIC_NAME.is_match(name) { Certainty::Doubtful } else { Certainty::Real };
        let certainty = check(hit.group(3), name).filter(|_| is_credential)?;
        Some((format!("the value of {name}"), hit.range(3), certainty.min(most)))
    });
    named.take(MAX_PER_FILE).chain(passed).collect()
}

/// None if the value is a word, a path or the name of something else.
fn check(value: &str, name: &str) -> Option<Certainty> {
    static UUID: Pattern = Pattern::new(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\z");
    static OTHER: Pattern = Pattern::new(
        r"://|\A[./~^]|\A[A-Z][A-Z0-9]*(_[A-Z0-9]+)+\z|[(\[\\]|\A(sha\d+[-:]|arn:|ENC|vault:|\d+\.\d+\.)",
    );
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    let is_password = name.to_ascii_lowercase().contains("passw");
    let is_strong = value.len() >= 12 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    match () {
        _ if is_placeholder(value) => (!value.contains(['$', '{'])).then_some(Certainty::Dummy),
        _ if OTHER.is_match(value) => None,
        _ if strength(value) == Strength::Random && value.len() >= 16 || UUID.is_match(value) => {
            Some(Certainty::Real)
        }
        _ if is_mixed && is_password && is_strong => Some(Certainty::Real),
        _ if is_mixed && (is_password || value.len() >= 12) => Some(Certainty::Doubtful),
        _ => None,
    }
}
