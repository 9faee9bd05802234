//! The secrets that the server was given, each under the name that the user knows it by.

use std::ops::Range;

use mcpassay_model::{Redactor, secrets};
use mcpassay_wire::Target;

/// A shorter secret, such as `test`, turns up in honest text.
const SHORTEST: usize = 8;
/// A run renews its token only now and then.
const MOST: usize = 512;
/// Reports mask these variables to be safe, but a server may well show them.
#[rustfmt::skip]
const OPEN_WORDS: [&str; 25] = [
    "public", "publishable", "user", "username", "id", "email", "domain", "host", "issuer", "audience", "scope",
    "scopes", "tokenizer", "project", "cache", "sort", "partition", "prefix", "gpg", "algorithm", "region", "realm",
    "primary", "foreign", "idempotency",
];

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

pub struct Sighting<'a> {
    pub name: &'a str,
    /// It comes from our own environment, and the user may not have meant it for the server.
    pub is_inherited: bool,
    /// It may be a setting about a secret, as `TOKEN_TTL` is.
    pub is_doubtful: bool,
    pub range: Range<usize>,
}

impl Given {
    pub fn of(target: &Target) -> Self {
        let mut given = Self::default();
        for (name, value) in target.endpoint().iter().flat_map(|endpoint| &endpoint.headers) {
            if name.eq_ignore_ascii_case("authorization") {
                given.learn_token(value.as_bytes());
            } else if !is_open(name, value) {
                let learn = |finder: &mut Redactor| finder.learn_header(name, value);
                given.add(format!("the header {name}"), false, is_doubtful(name, value), learn);
            }
        }
        let Some(launch) = target.launch() else { return given };
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let inherited = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value), true));
        let set = launch.env.iter().map(|(name, value)| (name.clone(), value.clone(), false));
        for (name, value, is_inherited) in set.chain(inherited) {
            if !is_open(&name, &value) {
                let learn = |finder: &mut Redactor| finder.learn_variable(&name, &value);
                given.add(
                    format!("the variable {name}"),
                    is_inherited,
                    is_doubtful(&name, &value),
                    learn,
                );
            }
        }
        for pair in launch.args.windows(2).filter(|pair| pair[0].starts_with('-')) {
            if !pair[0].contains('=') && !is_open(&pair[0], &pair[1]) {
                let learn = |finder: &mut Redactor| finder.learn_variable(&pair[0], &pair[1]);
                given.add(
                    format!("the argument {}", pair[0]),
                    false,
                    is_doubtful(&pair[0], &pair[1]),
                    learn,
                );
            }
        }
        for argument in &launch.args {
            let (name, value) = argument.split_once('=').unwrap_or(("", argument));
            if !is_open(name, value) {
                let learn = |finder: &mut Redactor| finder.learn_variable(name, value);
                given.add("an argument".to_owned(), false, is_doubtful(name, value), learn);
            }
        }
        given
    }

    /// The value of an `Authorization` header of ours.
    pub fn learn_token(&mut self, header: &[u8]) {
        if self.tokens.len() < MOST && self.tokens.iter().all(|known| known != header) {
            self.tokens.push(header.to_vec());
            let value = String::from_utf8_lossy(header);
            self.add(TOKEN.to_owned(), false, false, |it| it.learn_header("authorization", &value));
        }
    }

    fn add(
        &mut self,
        name: String,
        is_inherited: bool,
        is_doubtful: bool,
        learn: impl Fn(&mut Redactor),
    ) {
        let mut finder = Redactor::default();
        learn(&mut finder);
        learn(&mut self.any);
        self.each.push(Secret { name, is_inherited, is_doubtful, finder });
    }

    /// The first place of each secret that is in the text.
    pub fn find<'a>(&'a self, text: &str) -> Vec<Sighting<'a>> {
        let is_telling = |range: &Range<usize>| {
            let seen = &text[range.clone()];
            // A plain word, such as the password `postgres`, is there for other reasons too.
            let is_word = seen.len() < 16 && seen.bytes().all(|byte| byte.is_ascii_alphabetic());
            seen.len() >= SHORTEST && !is_word
        };
        let mut places = if text.len() < SHORTEST { Vec::new() } else { self.any.find(text) };
        places.retain(is_telling);
        let mut sightings: Vec<Sighting> = Vec::new();
        for secret in self.each.iter().filter(|_| !places.is_empty()) {
            let found = secret.finder.find(text).into_iter().find(is_telling);
            if let Some(range) = found.filter(|it| sightings.iter().all(|seen| seen.range != *it)) {
                sightings.push(Sighting {
                    name: &secret.name,
                    is_inherited: secret.is_inherited,
                    is_doubtful: secret.is_doubtful,
                    range,
                });
            }
        }
        sightings
    }
}

/// What the client's own credentials are called.
pub const TOKEN: &str = "the header Authorization";

/// Whether the name does not end in a word for a secret, and the value reads as a setting.
fn is_doubtful(name: &str, value: &str) -> bool {
    let is_named = secrets::words(name).last().is_some_and(|last| secrets::is_secret_name(last))
        || name.to_lowercase().contains("passw");
    let is_word =
        |part: &str| part.len() < 12 && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    !is_named && !secrets::has_key_prefix(value) && value.split(['-', '_', '.', '/']).all(is_word)
}

fn is_open(name: &str, value: &str) -> bool {
    let words = secrets::words(name);
    let is_plainly_secret =
        words.last().is_some_and(|last| ["secret", "password", "token"].contains(&last.as_str()));
    let is_path = value.starts_with(['/', '~', '.']) && std::path::Path::new(value).exists()
        || [".json", ".pem", ".key", ".p12"].iter().any(|ending| value.ends_with(ending))
            && !value.contains("://");
    is_path
        || value.bytes().all(|byte| byte.is_ascii_digit())
        || !is_plainly_secret
            && !value.contains("://")
            && words.iter().any(|word| OPEN_WORDS.contains(&word.as_str()))
            && !name.to_lowercase().replace('-', "_").ends_with("api_key")
}
