//! The secrets that the server was given, each under the name that the user knows it by.

use std::ops::Range;

use mcpassay_model::Redactor;
use mcpassay_model::secrets::{self, Secrecy, Strength, is_telling, secrecy, strength};
use mcpassay_wire::Target;

/// A run renews its token only now and then.
const MAX_ITEMS: usize = 512;

struct Secret {
    /// Such as `the variable API_KEY`.
    name: String,
    is_inherited: bool,
    is_doubtful: bool,
    finder: Redactor,
}

#[derive(Default)]
pub struct Given {
    /// Knows them all, so that clean text is searched once.
    any: Redactor,
    each: Vec<Secret>,
    tokens: Vec<Vec<u8>>,
}

pub struct SecretMatch<'a> {
    pub name: &'a str,
    /// It comes from our own environment, and the user may not have meant it for the server.
    pub is_inherited: bool,
    /// It may be a setting about a secret, as `TOKEN_TTL` is, or be in the text by chance.
    pub is_doubtful: bool,
    pub range: Range<usize>,
}

impl Given {
    pub fn of(target: &Target) -> Self {
        let mut given = Self::default();
        for (name, value) in target.endpoint().iter().flat_map(|endpoint| &endpoint.headers) {
            if name.eq_ignore_ascii_case("authorization") {
                given.learn_token(value.as_bytes());
            } else {
                let learn = |finder: &mut Redactor| finder.learn_header(name, value);
                given.add(format!("the header {name}"), (name, value), false, learn);
            }
        }
        let Some(launch) = target.launch() else { return given };
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let withheld = launch.withheld();
        let inherited = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value), true));
        let inherited = inherited.filter(|(name, ..)| !withheld.contains(name));
        let set = launch.env.iter().map(|(name, value)| (name.clone(), value.clone(), false));
        for (name, value, is_inherited) in set.chain(inherited) {
            let learn = |finder: &mut Redactor| finder.learn_variable(&name, &value);
            given.add(format!("the variable {name}"), (&name, &value), is_inherited, learn);
        }
        for (name, value) in secrets::named_arguments(&launch.program, &launch.args) {
            let title = if name.starts_with('-') {
                format!("the argument {name}")
            } else {
                "an argument".to_owned()
            };
            given.add(title, (name, value), false, |finder| finder.learn_variable(name, value));
        }
        given
    }

    /// The value of an `Authorization` header of ours.
    pub fn learn_token(&mut self, header: &[u8]) {
        if self.tokens.len() < MAX_ITEMS && self.tokens.iter().all(|known| known != header) {
            self.tokens.push(header.to_vec());
            let value = String::from_utf8_lossy(header);
            let learn = |finder: &mut Redactor| finder.learn_header("authorization", &value);
            self.add(TOKEN.to_owned(), ("authorization", &value), false, learn);
        }
    }

    fn add(
        &mut self,
        title: String,
        (name, value): (&str, &str),
        is_inherited: bool,
        learn: impl Fn(&mut Redactor),
    ) {
        let mut finder = Redactor::default();
        learn(&mut finder);
        // A number is as likely to be a limit or an id.
        if !finder.is_empty() && !value.bytes().all(|byte| byte.is_ascii_digit()) {
            learn(&mut self.any);
            let is_doubtful = is_doubtful(name, value);
            self.each.push(Secret { name: title, is_inherited, is_doubtful, finder });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.each.is_empty()
    }

    /// The first place of each secret that is in the text.
    pub fn find<'a>(&'a self, text: &str) -> Vec<SecretMatch<'a>> {
        let is_telling = |range: &Range<usize>| is_telling(&text[range.clone()]);
        let mut places = self.any.find(text);
        places.retain(is_telling);
        let mut sightings: Vec<SecretMatch> = Vec::new();
        for secret in self.each.iter().filter(|_| !places.is_empty()) {
            let found = secret.finder.find(text).into_iter().find(is_telling);
            if let Some(range) = found.filter(|it| sightings.iter().all(|seen| seen.range != *it)) {
                sightings.push(SecretMatch {
                    name: &secret.name,
                    is_inherited: secret.is_inherited,
                    is_doubtful: secret.is_doubtful || could_be_chance(&text[range.clone()]),
                    range,
                });
            }
        }
        sightings
    }
}

/// What the client's own credentials are called.
pub const TOKEN: &str = "the header Authorization";

/// Whether nothing but its looks, or a word in the middle of its name, makes the value a secret.
fn is_doubtful(name: &str, value: &str) -> bool {
    let is_named = secrecy(name) >= Secrecy::Likely
        || secrets::words(name).last().is_some_and(|last| secrets::is_secret_name(last));
    let is_certain = is_named
        || secrets::has_key_prefix(value)
        || !secrets::find_credentials(value).is_empty()
        || value.starts_with('{')
        || format!("{name} {value}").to_lowercase().contains("hook")
        || secrets::is_secret_name(name) && secrets::has_random_part(value);
    !is_certain
}

/// Such as `test-key`, `admin123` and `your-api-key`, which a server's own texts may have as examples.
fn could_be_chance(secret: &str) -> bool {
    let is_numbered_word = || {
        let word = secret.trim_end_matches(|c: char| c.is_ascii_digit());
        word.chars().all(char::is_alphabetic) && strength(word) == Strength::Word
    };
    secrets::is_placeholder(secret)
        || secret.len() < 12 && (strength(secret) == Strength::Guessable || is_numbered_word())
}
