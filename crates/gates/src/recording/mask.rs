//! Secrets that nobody told us of, because they come up in the conversation itself.

use std::collections::HashSet;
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
const TOKEN_KINDS: [&str; 12] = [
    "", "access", "api", "auth", "bearer", "bot", "github", "id", "oauth", "refresh", "session",
    "user",
];
/// Often base64 of JSON, which starts as a JWT does.
const OPAQUE: [&str; 4] = ["blob", "cursor", "data", "nextCursor"];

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
                    .for_each(|(_, value)| self.learn(value)),
                _ => self.learn(value.split_once(' ').map_or(&value, |(_, credential)| credential)),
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
            Value::String(text) if !OPAQUE.contains(&name) => {
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
                words
                    .filter(|word| has_key_prefix(word))
                    .for_each(|word| self.learn(word.trim_end_matches('.')));
                find_keys(text).into_iter().for_each(|key| self.learn(&text[key.range]));
                // A tool's text is often JSON itself.
                let inner =
                    text.starts_with(['{', '[']).then(|| serde_json::from_str::<Value>(text).ok());
                let masked = inner
                    .flatten()
                    .and_then(|mut inner| self.discover("", &mut inner).then_some(inner));
                masked.map(|inner| *text = inner.to_string()).is_some()
            }
            Value::Array(items) => {
                items.iter_mut().fold(false, |any, item| self.discover("", item) | any)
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

    fn learn(&mut self, secret: &str) {
        if (SHORTEST_LEARNED..=LONGEST_LEARNED).contains(&secret.len())
            && self.learned.len() < MOST_LEARNED
            && self.learned.insert(secret.to_owned())
        {
            self.redactor.learn_late(secret);
        }
    }
}

/// Stricter than for variables and headers: an argument named `key` or `code` is seldom a secret.
fn is_credential(name: &str) -> bool {
    let name: String =
        name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    CREDENTIALS.iter().any(|ending| name.ends_with(ending))
        || name.ends_with("secretkey")
        || name.strip_suffix("token").is_some_and(|kind| TOKEN_KINDS.contains(&kind))
}
