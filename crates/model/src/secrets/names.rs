//! What a name says about its value.

use super::has_random_part;

/// How sure a name makes it that its value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    None,
    /// Enough for a variable, a header or a flag, as `STRIPE_KEY` is. An argument named `key` is seldom a secret.
    Possible,
    /// A token or key of a kind that may also be an identifier, as `upload_token` is.
    Likely,
    Certain,
}

/// Compared without case and punctuation, so that `PGPASSWORD` and `Card number` count.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    "accesskey", "accesssignature", "apikey", "authkey", "authorization", "cardnumber", "credential", "credentials",
    "creditcard", "encryptionkey", "masterkey", "passcode", "passphrase", "passwd", "password", "privatekey",
    "recoveryphrase", "secret", "secretkey", "seedphrase", "signingkey", "sshkey", "subscriptionkey",
];
const LIKELY_KEYS: &[&str] = &["accountkey", "servicekey"];
#[rustfmt::skip]
const TOKEN_KINDS: &[&str] = &[
    "access", "admin", "api", "auth", "bearer", "bot", "csrf", "github", "gitlab", "id", "jwt", "private", "refresh",
    "secret", "security", "session", "slack", "user", "xsrf",
];
/// These tokens mark a position, or belong to a language model.
#[rustfmt::skip]
const OTHER_TOKENS: &[&str] = &[
    "bos", "cancel", "cancellation", "continuation", "cursor", "eos", "max", "next", "pad", "page", "pagination",
    "progress", "resume", "resumption", "sync", "unk",
];
/// Credentials alone or after an owner, and other things in `boarding_pass` and `gpio_pin`.
const SHORT_FORMS: &[&str] = &["bearer", "cvc", "cvv", "jwt", "pass", "pin", "pw", "pwd"];
#[rustfmt::skip]
const OWNERS: &[&str] = &[
    "", "account", "admin", "auth", "card", "current", "database", "db", "ftp", "login", "mail", "mysql", "new", "old",
    "pg", "proxy", "redis", "root", "smtp", "ssh", "user",
];
#[rustfmt::skip]
const POSSIBLE_WORDS: &[&str] = &["auth", "bypass", "cookie", "creds", "dsn", "key", "keys", "pat", "sig", "signature"];
/// A name that ends in one of these says where or how a secret is kept, as `TOKEN_FILE` does.
#[rustfmt::skip]
const HARMLESS_ENDINGS: &[&str] = &[
    "class", "desktop", "dir", "enabled", "endpoint", "file", "header", "limit", "method", "mode", "model", "name",
    "path", "provider", "sock", "type", "uri", "url",
];
/// With one of these, a name such as `PRIMARY_KEY` or `AUTH_DOMAIN` is about something public.
#[rustfmt::skip]
const PUBLIC_WORDS: &[&str] = &[
    "algorithm", "audience", "cache", "domain", "email", "foreign", "gpg", "host", "id", "idempotency", "issuer",
    "partition", "prefix", "primary", "project", "public", "publishable", "realm", "region", "scope", "scopes", "sort",
    "tokenizer", "user", "username",
];

pub fn secrecy(name: &str) -> Secrecy {
    let words = words(name);
    let Some(last) = words.last() else { return Secrecy::None };
    if HARMLESS_ENDINGS.contains(&last.as_str()) || matches!(name, "PWD" | "OLDPWD") {
        return Secrecy::None;
    }
    let joined = words.concat();
    let joined = joined.trim_end_matches(|c: char| c.is_ascii_digit());
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let ends_in = |text: &str, list: &[&str]| list.iter().any(|ending| text.ends_with(ending));
    let is_variable = !name.contains(char::is_lowercase);
    let is_short_form = |form: &&str| {
        joined.strip_suffix(form).is_some_and(|owner| OWNERS.contains(&owner))
            || is_variable && last == form
    };
    // Alone, `code` and `session` are credentials; in `EXIT_CODE` and `DESKTOP_SESSION` they are not.
    let is_possible_alone = matches!(joined, "code" | "session") || matches!(name, "-p" | "-k");
    match joined.strip_suffix("token") {
        Some(_) if has(OTHER_TOKENS) => Secrecy::Possible,
        Some(kind) if kind.is_empty() || is_variable || ends_in(kind, TOKEN_KINDS) => {
            Secrecy::Certain
        }
        Some(_) => Secrecy::Likely,
        // Such a variable usually names a file.
        None if is_variable && joined.ends_with("credentials") => Secrecy::Possible,
        None if ends_in(joined, CREDENTIALS) || SHORT_FORMS.iter().any(is_short_form) => {
            Secrecy::Certain
        }
        None if ends_in(joined, LIKELY_KEYS) => Secrecy::Likely,
        None if is_possible_alone
            || has(POSSIBLE_WORDS)
            || has(SHORT_FORMS)
            || CREDENTIALS.iter().chain(&["token"]).any(|part| joined.contains(part)) =>
        {
            Secrecy::Possible
        }
        None => Secrecy::None,
    }
}

/// Whether a variable, header, flag or query parameter is named as credentials are.
pub fn is_secret_name(name: &str) -> bool {
    secrecy(name) >= Secrecy::Possible
}

/// Whether an argument, a member or a form field of this name is for nothing but a credential.
pub fn is_credential_name(name: &str) -> bool {
    secrecy(name) == Secrecy::Certain
}

/// Whether this argument or member is a credential. `pwd: /home` and `pin: 13` are not.
pub fn holds_credential(name: &str, value: &str) -> bool {
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    match secrecy(name) {
        _ if value.is_empty() => false,
        Secrecy::Certain => match words(name).last().map(String::as_str) {
            Some("pwd") => !is_path(value),
            Some("pin") => value.len() >= 4 && (is_number || value.len() >= 6 && !is_switch(value)),
            Some("pass") => !(is_switch(value) || is_number && value.len() < 6),
            _ => true,
        },
        Secrecy::Likely => name.to_lowercase().ends_with("key") && has_random_part(value),
        _ => false,
    }
}

/// Whether a variable or header is a setting that a server may show, whatever else its name says.
pub fn is_public_setting(name: &str, value: &str) -> bool {
    let is_file = [".json", ".pem", ".key", ".p12"].iter().any(|ending| value.ends_with(ending));
    let is_public = words(name).iter().any(|word| PUBLIC_WORDS.contains(&word.as_str()));
    let is_located = is_file || is_path(value) && !has_random_part(value);
    secrecy(name) < Secrecy::Likely && (is_public || is_located) && !value.contains("://")
}

pub(super) fn is_path(value: &str) -> bool {
    ["/", "~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\")
}

pub(super) fn is_switch(value: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off", "ok", "none", "null"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word))
}

/// Splits `xApi-KEY` into `x`, `api` and `key`.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_graded() {
        for (expected, names) in [
            (
                Secrecy::Certain,
                "API_KEY x-api-key PGPASSWORD accessToken --token SSHPASS MYSQL_PWD",
            ),
            (Secrecy::Certain, "pwd pass pin cvv2 db_pass NOTION_TOKEN Authorization"),
            (Secrecy::Likely, "upload_token AccountKey"),
            (Secrecy::Possible, "sig key STRIPE_KEY page_token max_tokens boarding_pass -p"),
            (Secrecy::None, "PATH PWD KEYBOARD AUTHOR TOKEN_FILE SSH_AUTH_SOCK DESKTOP_SESSION"),
            (Secrecy::None, "compass spin shipping"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(secrecy(name), expected, "{name}"));
        }
    }

    #[test]
    fn a_short_name_needs_a_fitting_value() {
        for (name, value) in [("pwd", "/home/ada"), ("pin", "13"), ("pass", "true"), ("pass", "12")]
        {
            assert!(!holds_credential(name, value), "{name}");
        }
        for (name, value) in [("pwd", "tiger"), ("pin", "7391"), ("pass", "x1"), ("cvv", "917")] {
            assert!(holds_credential(name, value), "{name}");
        }
    }
}
