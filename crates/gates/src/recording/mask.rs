//! Secrets that nobody told us of, because they come up in the conversation itself.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use mcpassay_model::secrets::{has_key_prefix, is_secret_name};
use mcpassay_model::security::find_keys;
use mcpassay_model::{MASK, Redactor};
use mcpassay_wire::http::Headers;
use serde_json::Value;

/// A shorter one is masked only where it is named, since elsewhere it may be an ordinary word.
const SHORTEST_LEARNED: usize = 6;
const LONGEST_LEARNED: usize = 8192;
const MOST_LEARNED: usize = 200;

const CREDENTIALS: [&str; 10] = [
    "accesskey",
    "apikey",
    "authorization",
    "credential",
    "credentials",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
];
/// Other tokens mark a page or progress.
const TOKEN_KINDS: [&str; 19] = [
    "access", "admin", "api", "auth", "bearer", "bot", "csrf", "github", "gitlab", "id", "jwt",
    "private", "refresh", "secret", "security", "session", "slack", "user", "xsrf",
];

pub struct Masker {
    redactor: Arc<Redactor>,
    learned: HashSet<String>,
}

impl Masker {
    pub fn new(redactor: Arc<Redactor>) -> Self {
        Self { redactor, learned: HashSet::new() }
    }

    pub fn learn_headers(&mut self, headers: &Headers) {
        for (name, value) in headers.0.iter().filter(|(name, _)| is_secret_name(name)) {
            let value = String::from_utf8_lossy(value);
            match name.as_str() {
                "cookie" => value
                    .split(';')
                    .filter_map(|pair| pair.split_once('='))
                    .for_each(|(_, value)| _ = self.learn(value)),
                _ => _ = self.learn(value.split_once(' ').map_or(&value, |(_, secret)| secret)),
            }
        }
    }

    /// Whether anything was masked.
    pub fn mask_message(&mut self, message: &mut Value) -> bool {
        self.discover("", message) | self.mask(message)
    }

    pub fn mask_text(&mut self, text: &str) -> String {
        let mut value = Value::from(text);
        self.mask_message(&mut value);
        value.as_str().unwrap_or_default().to_owned()
    }

    fn discover(&mut self, name: &str, value: &mut Value) -> bool {
        match value {
            Value::String(text) if is_credential(name) && !text.is_empty() => {
                let secret = std::mem::replace(text, MASK.to_owned());
                self.learn(&secret);
                true
            }
            Value::Number(number) if is_credential(name) && number.as_u64() >= Some(1000) => {
                self.learn(&number.to_string());
                *value = MASK.into();
                true
            }
            Value::String(text) if !is_opaque(name, text) => {
                let mut unlearned = secrets_in(text);
                unlearned.retain(|secret| !self.learn(&text[secret.clone()]));
                if !unlearned.is_empty() {
                    *text = without(text, &unlearned);
                }
                // A tool's text is often JSON itself.
                let inner =
                    text.starts_with(['{', '[']).then(|| serde_json::from_str::<Value>(text).ok());
                let masked = inner
                    .flatten()
                    .and_then(|mut inner| self.discover("", &mut inner).then_some(inner));
                masked.map(|inner| *text = inner.to_string()).is_some() || !unlearned.is_empty()
            }
            Value::Array(items) => {
                // A list under such a name may also hold the mere names of secrets.
                let singular = name.strip_suffix('s').unwrap_or(name);
                items.iter_mut().fold(false, |any, item| {
                    let name = if item.as_str().is_some_and(looks_made) { singular } else { "" };
                    self.discover(name, item) | any
                })
            }
            Value::Object(members) => members
                .iter_mut()
                .fold(false, |any, (name, member)| self.discover(name, member) | any),
            _ => false,
        }
    }

    fn mask(&self, value: &mut Value) -> bool {
        let has_secret = |text: &str| !self.redactor.find(text).is_empty();
        match value {
            Value::String(text) if has_secret(text) => {
                self.redactor.mask_in_place(text);
                true
            }
            Value::Number(number) if has_secret(&number.to_string()) => {
                *value = MASK.into();
                true
            }
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.mask(item) | any),
            Value::Object(members) => {
                // Somebody's password is "password".
                let is_secret = |key: &String| has_secret(key) && !is_credential(key);
                let has_secret_key = members.keys().any(is_secret);
                if has_secret_key {
                    let masked = |(key, member)| {
                        (
                            if is_secret(&key) {
                                self.redactor.mask(&key).into_owned()
                            } else {
                                key
                            },
                            member,
                        )
                    };
                    *members = std::mem::take(members).into_iter().map(masked).collect();
                }
                members.values_mut().fold(has_secret_key, |any, member| self.mask(member) | any)
            }
            _ => false,
        }
    }

    /// Whether it will be masked wherever it appears.
    fn learn(&mut self, secret: &str) -> bool {
        if (SHORTEST_LEARNED..=LONGEST_LEARNED).contains(&secret.len())
            && self.learned.len() < MOST_LEARNED
            && self.learned.insert(secret.to_owned())
        {
            self.redactor.learn_late(secret);
        }
        self.learned.contains(secret)
    }
}

/// Often base64 of JSON, which starts as a JWT does. The `data` of a log or an error is not.
fn is_opaque(name: &str, text: &str) -> bool {
    match name {
        "cursor" | "nextCursor" => true,
        "blob" | "data" => {
            text.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/=\r\n".contains(&b))
        }
        _ => false,
    }
}

/// Keys of known issuers, and what follows `Bearer` or the likes of `access_token=`. In order.
fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let words = |signs: &'static str| {
        text.split(move |c: char| !c.is_ascii_alphanumeric() && !signs.contains(c))
    };
    let mut found: Vec<_> = words("-_.").filter(|word| has_key_prefix(word)).collect();
    let mut previous = "";
    for word in words("-_.~+/=%") {
        found.extend(match word.split_once('=') {
            _ if previous.eq_ignore_ascii_case("bearer") && looks_made(word) => Some(word),
            Some((name, value)) if looks_made(value) && is_credential(name) => Some(value),
            _ => None,
        });
        previous = word;
    }
    let ranges = found.into_iter().map(|word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.trim_end_matches('.').len()
    });
    let mut ranges: Vec<_> =
        ranges.chain(find_keys(text).into_iter().map(|key| key.range)).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}

fn without(text: &str, secrets: &[Range<usize>]) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= done {
            masked += &text[done..secret.start];
            masked += MASK;
        }
        done = done.max(secret.end);
    }
    masked + &text[done..]
}

/// One word that mixes letters and digits, as a name or a placeholder seldom does.
fn looks_made(word: &str) -> bool {
    word.len() >= 8
        && !word.contains(char::is_whitespace)
        && word.contains(|c: char| c.is_ascii_digit())
        && word.contains(|c: char| c.is_ascii_alphabetic())
}

/// Stricter than for variables and headers: an argument named `key` or `code` is seldom a secret.
fn is_credential(name: &str) -> bool {
    let name: String =
        name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    CREDENTIALS.iter().any(|ending| name.ends_with(ending))
        || name.ends_with("secretkey")
        || name
            .strip_suffix("token")
            .is_some_and(|kind| kind.is_empty() || TOKEN_KINDS.iter().any(|it| kind.ends_with(it)))
}
