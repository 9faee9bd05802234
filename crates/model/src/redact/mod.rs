//! Masking known secrets, and nothing that merely resembles them.

mod command;
mod learn;
mod report;
mod search;
mod spellings;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use aho_corasick::AhoCorasick;
use serde_json::Value;

use crate::secrets::{Strength, strength};

pub const MASK: &str = "***";

/// The name of a secret that is the user name of a URL.
const URL_USER: &str = "://";
/// From this length on, even plain words do not come together by chance.
const MIN_UNIQUE: usize = 16;
/// Members whose values identify something, or belong to a schema.
const IDENTIFIERS: [&str; 9] =
    ["$ref", "const", "enum", "method", "name", "required", "type", "uri", "uriTemplate"];

#[derive(Clone, Debug, Default)]
pub struct Redactor {
    spellings: BTreeMap<String, Spelling>,
    finder: OnceLock<Option<(AhoCorasick, Vec<Spelling>)>>,
    /// The secrets that came up once this was shared.
    late: Arc<RwLock<Option<Redactor>>>,
    /// Values that may be secrets. Only reports and logs mask them.
    suspected: Option<Box<Redactor>>,
    environment: BTreeMap<String, String>,
    /// The variables that masked commands refer to, and that the environment lacks.
    references: Arc<Mutex<BTreeMap<String, String>>>,
}

#[derive(Clone, Debug, Default)]
struct Spelling {
    scope: Scope,
    /// The variables, headers and flags that the secret was given as.
    names: Vec<String>,
}

/// Where a spelling is taken for the secret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// After one of its own names.
    #[default]
    OwnName,
    /// Also after any credential's name, and as the password of a URL.
    AsSecret,
    /// Also as a whole word, unless that is an identifier.
    WholeWord,
    Anywhere,
}

impl Redactor {
    pub fn learn(&mut self, secret: &str) {
        self.learn_named("", secret);
    }

    /// The weaker the secret, the fewer the places in which it is masked.
    pub fn learn_named(&mut self, name: &str, secret: &str) {
        let secret = secret.trim();
        let scope = match strength(secret) {
            Strength::Word => Scope::AsSecret,
            Strength::Guessable if secret.len() < MIN_UNIQUE => Scope::WholeWord,
            _ => Scope::Anywhere,
        };
        self.add(spellings::escaped(secret), scope, name);
        if scope > Scope::AsSecret {
            self.learn_base64(secret);
        }
    }

    fn learn_base64(&mut self, secret: &str) {
        self.add(spellings::base64(secret.as_bytes()), Scope::Anywhere, "");
    }

    fn learn_only_after(&mut self, name: &str, value: &str) {
        self.add(spellings::escaped(value), Scope::OwnName, name);
    }

    fn add(&mut self, spellings: Vec<String>, scope: Scope, name: &str) {
        for spelling in spellings.into_iter().filter(|it| !it.is_empty()) {
            let known = self.spellings.entry(spelling).or_default();
            known.scope = known.scope.max(scope);
            if !name.is_empty() && known.names.iter().all(|own| own != name) {
                known.names.push(name.to_owned());
            }
        }
        self.finder = OnceLock::new();
    }

    /// For a secret that a run comes by, such as a renewed token.
    pub fn learn_late(&self, secret: &str) {
        self.learn_late_with(|late| late.learn(secret));
    }

    /// Any kind of learning, once this is shared.
    pub fn learn_late_with(&self, learn: impl FnOnce(&mut Redactor)) {
        learn(self.late.write().unwrap_or_else(PoisonError::into_inner).get_or_insert_default());
    }

    /// Whether it knows no secret.
    pub fn is_empty(&self) -> bool {
        self.spellings.is_empty() && self.late().is_none()
    }

    fn late(&self) -> RwLockReadGuard<'_, Option<Redactor>> {
        self.late.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        masked(text, &self.places(text, false))
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    pub fn mask_json(&self, value: &mut Value) {
        self.replace_json(value, &mut |_| MASK.to_owned());
    }

    /// Puts what `replacement` gives in the place of each secret, and tells whether there was any.
    pub fn replace_json(
        &self,
        value: &mut Value,
        replacement: &mut dyn FnMut(&str) -> String,
    ) -> bool {
        self.replace_member("", value, replacement)
    }

    fn replace_member(
        &self,
        name: &str,
        value: &mut Value,
        replacement: &mut dyn FnMut(&str) -> String,
    ) -> bool {
        let mut replace = |text: &str, secrets: Vec<Range<usize>>| {
            (!secrets.is_empty()).then(|| replaced(text, &secrets, replacement))
        };
        let new = match value {
            Value::String(text) => replace(text, self.in_member(name, text)),
            Value::Number(number) => {
                let text = number.to_string();
                replace(&text, self.in_member(name, &text))
            }
            Value::Array(items) => {
                let each =
                    items.iter_mut().map(|item| self.replace_member(name, item, replacement));
                return each.fold(false, |any, has_secret| any | has_secret);
            }
            Value::Object(members) => {
                let has_secret_key = members.keys().any(|key| !self.places(key, true).is_empty());
                if has_secret_key {
                    let renamed = |(key, member): (String, Value)| {
                        (replace(&key, self.places(&key, true)).unwrap_or(key), member)
                    };
                    *members = std::mem::take(members).into_iter().map(renamed).collect();
                }
                let each =
                    members.iter_mut().map(|(key, it)| self.replace_member(key, it, replacement));
                return each.fold(has_secret_key, |any, has_secret| any | has_secret);
            }
            _ => None,
        };
        new.map(|new| *value = new.into()).is_some()
    }

    fn in_member(&self, name: &str, text: &str) -> Vec<Range<usize>> {
        if self.is_value(text, &|spelling| spelling.belongs_to(name)) {
            return Vec::from_iter(Some(0..text.len()));
        }
        self.places(text, IDENTIFIERS.contains(&name))
    }

    fn is_value(&self, text: &str, fits: &dyn Fn(&Spelling) -> bool) -> bool {
        self.spellings.get(text).is_some_and(fits)
            || self.late().as_ref().is_some_and(|late| late.is_value(text, fits))
    }

    /// Where the secrets are, in order and without overlaps. A text that is nothing but a weak
    /// secret counts too, so that a caller can ask about a value that has lost its name.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        if self.is_value(text, &|_| true) {
            return Vec::from_iter(Some(0..text.len()));
        }
        self.places(text, false)
    }

    /// What to keep out of a file that is shared, in the value of a variable, header or flag.
    pub fn find_in(&self, name: &str, value: &str) -> Vec<Range<usize>> {
        merged([self.in_member(name, value), self.find_for_report(value)].concat())
    }
}

/// In order, with those that overlap or touch made one.
pub(crate) fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

pub(crate) fn replaced(
    text: &str,
    secrets: &[Range<usize>],
    replacement: &mut dyn FnMut(&str) -> String,
) -> String {
    let (mut new, mut done) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        new += &text[done..secret.start];
        new += &replacement(&text[secret.clone()]);
        done = secret.end;
    }
    new + &text[done..]
}

fn masked<'t>(text: &'t str, secrets: &[Range<usize>]) -> Cow<'t, str> {
    match secrets {
        [] => Cow::Borrowed(text),
        _ => Cow::Owned(replaced(text, secrets, &mut |_| MASK.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
    use serde_json::json;

    use super::*;
    use crate::{Evidence, Origin};

    const SECRET: &str = "s3cr/t \"k\u{e9}y\"+42?";

    fn redactor() -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn(SECRET);
        redactor
    }

    #[test]
    fn masks_each_encoding() {
        for spelling in [
            SECRET,
            r#"s3cr/t \"kéy\"+42?"#,
            r#"s3cr/t \"k\u00e9y\"+42?"#,
            "s3cr%2Ft%20%22k%C3%A9y%22%2B42%3F",
            "s3cr/t+%22k%c3%a9y%22%2b42%3f",
            &BASE64_STANDARD_NO_PAD.encode(SECRET),
        ] {
            assert_eq!(redactor().mask(&format!("5% <{spelling}>")), "5% <***>", "{spelling}");
        }
    }

    #[test]
    fn masks_a_secret_inside_longer_base64() {
        for lead_in in ["user:", "user1:", "user12:"] {
            let encoded = BASE64_STANDARD_NO_PAD.encode(format!("{lead_in}{SECRET} and more"));
            let masked = redactor().mask(&encoded).into_owned();
            assert!(masked.len() <= encoded.len() - 17, "{masked}");
        }
    }

    #[test]
    fn masks_the_halves_of_a_secret_that_was_cut() {
        assert_eq!(redactor().mask("key s3cr/t…"), "key ***…");
        assert_eq!(redactor().mask("…y\"+42? end"), "…*** end");
        assert_eq!(redactor().mask("key s3cr%2Ft%2…"), "key ***…");
        assert_eq!(redactor().mask("…9y%22%2B42%3F end"), "…*** end");
    }

    #[test]
    fn a_mark_stays_on_its_text() {
        let text = format!("{SECRET} then BAD");
        let mut evidence =
            Evidence::excerpt(Origin::Received, text.as_bytes(), Some(text.len() - 3..text.len()));
        redactor().mask_evidence(&mut evidence);
        assert_eq!(evidence.parts(), ("*** then ", "BAD", ""));

        let mut evidence = Evidence::excerpt(Origin::Received, text.as_bytes(), Some(2..5));
        redactor().mask_evidence(&mut evidence);
        assert_eq!(evidence.parts(), ("", "***", " then BAD"));
    }

    #[test]
    fn an_ordinary_word_is_masked_only_where_it_stands_as_a_secret() {
        let mut redactor = Redactor::default();
        redactor.learn_variable("DB_KEY", "postgres");
        for masked in [
            "postgres://postgres:***@postgres/postgres",
            "user=postgres password=*** postgres_query",
            r#"{\"DB_KEY\": \"***\", \"key\": \"postgres\"}"#,
            "DB_KEY is ***, and postgres is up",
            r#"["--password", "***"], ["password", "postgres"]"#,
        ] {
            assert_eq!(redactor.mask(&masked.replace(MASK, "postgres")), masked);
        }
        let mut value =
            json!({"postgres": "postgres", "password": "postgres", "blob": "cG9zdGdyZXM="});
        redactor.mask_json(&mut value);
        assert_eq!(
            value,
            json!({"postgres": "postgres", "password": "***", "blob": "cG9zdGdyZXM="})
        );
    }

    #[test]
    fn a_guessable_secret_leaves_identifiers_alone() {
        let mut redactor = Redactor::default();
        redactor.learn("shop-db");
        let mut value = json!({"name": "shop-db", "shop-db": ["shop-dbs", "sent shop-db"]});
        redactor.mask_json(&mut value);
        assert_eq!(value, json!({"name": "shop-db", "shop-db": ["shop-dbs", "sent ***"]}));
    }
}
