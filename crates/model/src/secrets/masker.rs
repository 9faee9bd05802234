//! Secrets that nobody told us of, because they come up in the conversation itself.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::{
    Strength, find_credentials, has_key_prefix, holds_credential, is_secret_name, strength,
};
use crate::redact::{merged, replaced};
use crate::{MASK, Redactor};

const MAX_LEARNED_LENGTH: usize = 8192;
/// Further secrets are masked where they stand as one, and not where they are repeated.
const MAX_LEARNED: usize = 200;

/// Masks the credentials in messages, and teaches them to a [`Redactor`].
pub struct Masker {
    redactor: Arc<Redactor>,
    learned: HashSet<String>,
}

impl Masker {
    pub fn new(redactor: Arc<Redactor>) -> Self {
        Self { redactor, learned: HashSet::new() }
    }

    pub fn learn_header(&mut self, name: &str, value: &str) {
        if is_secret_name(name) && self.is_new(value) {
            self.redactor.learn_late_with(|late| late.learn_header(name, value));
        }
    }

    /// Whether anything was masked.
    pub fn mask_message(&mut self, message: &mut Value) -> bool {
        self.discover("", message) | self.redactor.replace_json(message, &mut |_| MASK.to_owned())
    }

    pub fn mask_text(&mut self, text: &str) -> String {
        let mut value = Value::from(text);
        self.mask_message(&mut value);
        value.as_str().unwrap_or_default().to_owned()
    }

    fn discover(&mut self, name: &str, value: &mut Value) -> bool {
        match value {
            Value::String(text) if holds_credential(name, text) => {
                self.learn(name, &std::mem::replace(text, MASK.to_owned()));
                true
            }
            Value::Number(number) if is_secret_number(name, number) => {
                self.learn(name, &number.to_string());
                *value = MASK.into();
                true
            }
            Value::String(text) if !is_opaque(name, text) => self.discover_in_text(text),
            Value::Array(items) => {
                // A list under such a name may also hold the mere names of secrets.
                let singular = name.strip_suffix('s').unwrap_or(name);
                items.iter_mut().fold(false, |any, item| {
                    let is_value = item.as_str().is_some_and(|it| strength(it) >= Strength::Mixed);
                    self.discover(if is_value { singular } else { "" }, item) | any
                })
            }
            Value::Object(members) => members
                .iter_mut()
                .fold(false, |any, (name, member)| self.discover(name, member) | any),
            _ => false,
        }
    }

    fn discover_in_text(&mut self, text: &mut String) -> bool {
        // A tool's text is often JSON itself, and must stay so.
        if text.starts_with(['{', '['])
            && let Ok(mut inner) = serde_json::from_str::<Value>(text)
        {
            return self.discover("", &mut inner).then(|| *text = inner.to_string()).is_some();
        }
        let secrets = merged([find_credentials(text), prefixed_keys(text)].concat());
        if !secrets.is_empty() {
            *text = replaced(text, &secrets, &mut |secret| {
                // What follows `password=` in a text may be code, as in `password=config.password`.
                if strength(secret) > Strength::Guessable || !secret.contains(['.', '_']) {
                    self.learn("", secret);
                }
                MASK.to_owned()
            });
        }
        !secrets.is_empty()
    }

    fn learn(&mut self, name: &str, secret: &str) {
        if secret != MASK && self.is_new(secret) {
            self.redactor.learn_late_with(|late| late.learn_named(name, secret));
        }
    }

    fn is_new(&mut self, secret: &str) -> bool {
        secret.len() <= MAX_LEARNED_LENGTH
            && self.learned.len() < MAX_LEARNED
            && self.learned.insert(secret.to_owned())
    }
}

/// A small number under such a name is a count or a switch, but a card's code has three digits.
fn is_secret_number(name: &str, number: &serde_json::Number) -> bool {
    let least = if name.to_lowercase().contains("cv") { 100 } else { 1000 };
    number.as_u64() >= Some(least) && holds_credential(name, &number.to_string())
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

/// Words that start as a known issuer's keys do, though they may not have their whole form.
fn prefixed_keys(text: &str) -> Vec<Range<usize>> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let range = |word: &str| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.trim_end_matches('.').len()
    };
    words.filter(|word| has_key_prefix(word)).map(range).collect()
}
