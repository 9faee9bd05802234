//! Recognising credentials in what the user gave us: variables, headers, URLs and arguments.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::Redactor;

const SECRET_WORDS: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "code",
    "cookie",
    "credential",
    "credentials",
    "creds",
    "dsn",
    "jwt",
    "key",
    "keys",
    "pass",
    "pat",
    "pw",
    "pwd",
    "session",
    "sig",
    "signature",
];
/// These count anywhere in a name, as in `PGPASSWORD` and `accesstoken`.
const SECRET_PARTS: &[&str] =
    &["accesskey", "apikey", "passphrase", "passwd", "password", "privatekey", "secret", "token"];
/// A name that ends in one of these says where or how a secret is kept, as `TOKEN_FILE` does.
const HARMLESS_ENDINGS: &[&str] = &[
    "class", "desktop", "dir", "enabled", "endpoint", "file", "header", "limit", "method", "mode",
    "model", "name", "path", "provider", "sock", "type", "uri", "url",
];
const KEY_PREFIXES: &[&str] =
    &["sk-", "sk_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "AKIA", "AIza", "eyJ"];

/// Whether a variable, header, flag or query parameter is named as credentials are.
pub fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let Some(last) = words.last() else { return false };
    if HARMLESS_ENDINGS.contains(&last.as_str()) || matches!(name, "PWD" | "OLDPWD") {
        return false;
    }
    // Alone, `code` and `session` are credentials; in `EXIT_CODE` and `DESKTOP_SESSION` they are not.
    let is_secret = |word: &String| match word.as_str() {
        "code" | "session" => words.len() == 1,
        word => SECRET_WORDS.contains(&word) || SECRET_PARTS.iter().any(|part| word.contains(part)),
    };
    words.iter().any(is_secret)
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

pub fn has_key_prefix(text: &str) -> bool {
    text.len() >= 16 && KEY_PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

/// Long, unbroken and mixing letters with digits: how hosted servers put a key in a URL's path.
fn looks_random(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let longest_run = text.split(['-', '_', '.']).map(str::len).max().unwrap_or(0);
    text.len() >= 20 && longest_run >= 12 && digits >= 2 && digits < text.len()
}

impl Redactor {
    /// An environment variable, or any other named value.
    pub fn learn_variable(&mut self, name: &str, value: &str) {
        let is_setting =
            matches!(value.to_lowercase().as_str(), "true" | "false" | "none" | "null")
                || value.len() < 6 && value.bytes().all(|byte| byte.is_ascii_digit());
        if (is_secret_name(name) && !is_setting) || has_key_prefix(value) {
            self.learn_credential(value);
        }
        if let Ok(url) = Url::parse(value) {
            self.learn_url_credentials(&url);
        }
        // Whatever its name, a variable may hold a header, or a JSON object of headers or settings.
        for scheme in ["Bearer ", "Basic "] {
            let credentials = value
                .split(scheme)
                .skip(1)
                .filter_map(|rest| rest.split([' ', '"', '\'', ',', '\n']).next());
            credentials
                .filter(|credential| credential.len() >= 8)
                .for_each(|credential| self.learn_credential(&format!("{scheme}{credential}")));
        }
        if let Ok(Value::Object(members)) = serde_json::from_str(value) {
            for (name, member) in &members {
                self.learn_variable(
                    name,
                    &member.as_str().map_or_else(|| member.to_string(), str::to_owned),
                );
            }
        }
    }

    pub fn learn_header(&mut self, name: &str, value: &str) {
        self.learn_variable(name, value);
        if looks_random(value) && !value.contains([' ', '/']) {
            self.learn(value);
        }
        if name.eq_ignore_ascii_case("cookie") {
            value
                .split(';')
                .filter_map(|pair| pair.split_once('='))
                .for_each(|(_, value)| self.learn(value));
        }
    }

    /// The URL of a server under test.
    pub fn learn_url(&mut self, url: &Url) {
        self.learn_url_credentials(url);
        let values = url.query_pairs().map(|(_, value)| value);
        let segments =
            url.path().split('/').map(|part| percent_decode_str(part).decode_utf8_lossy());
        for part in values.chain(segments) {
            if has_key_prefix(&part) || looks_random(&part) {
                self.learn(&part);
            }
        }
    }

    /// A command line, where a secret may follow a flag or stand as `NAME=value`, a header or a URL.
    pub fn learn_arguments(&mut self, arguments: &[String]) {
        for (index, argument) in arguments.iter().enumerate() {
            let flag = index.checked_sub(1).map(|before| arguments[before].as_str());
            let flag = flag.filter(|flag| {
                flag.starts_with('-') && !flag.contains('=') && !argument.starts_with('-')
            });
            self.learn_variable(flag.unwrap_or_default(), argument);
            match Url::parse(argument) {
                Ok(url) if url.scheme().starts_with("http") => self.learn_url(&url),
                _ => {
                    let named = argument
                        .split_once(['=', ':'])
                        .filter(|(name, _)| !name.contains([' ', '/']));
                    if let Some((name, value)) = named {
                        self.learn_header(name, value.trim());
                    }
                }
            }
        }
    }

    fn learn_url_credentials(&mut self, url: &Url) {
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let user = decode(url.username());
        match url.password().map(decode) {
            Some(password) => {
                self.learn(&password);
                self.learn(&format!("{user}:{password}"));
            }
            // With no password, the user name of a web address is a token.
            None if url.scheme().starts_with("http") => self.learn(&user),
            None => {}
        }
        for (name, value) in url.query_pairs() {
            if is_secret_name(&name) {
                self.learn(&value);
            }
        }
    }

    /// Keeps the scheme of `Bearer abc` readable, and looks inside `Basic` credentials.
    fn learn_credential(&mut self, value: &str) {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let schemes = ["bearer", "basic", "token", "apikey", "dpop"];
        let Some((scheme, credential)) = value
            .split_once(' ')
            .filter(|(scheme, _)| schemes.contains(&scheme.to_lowercase().as_str()))
        else {
            return self.learn(value);
        };
        self.learn(credential);
        self.learn_in_context(&format!("{scheme} "), credential);
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(decoded) = BASE64_STANDARD.decode(credential.trim())
            && let Some((_, password)) = String::from_utf8_lossy(&decoded).split_once(':')
        {
            self.learn(password);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_secret_names_from_others() {
        for name in
            ["API_KEY", "x-api-key", "PGPASSWORD", "accessToken", "Authorization", "--token", "sig"]
        {
            assert!(is_secret_name(name), "{name}");
        }
        for name in
            ["PATH", "PWD", "KEYBOARD", "AUTHOR", "TOKEN_FILE", "SSH_AUTH_SOCK", "DESKTOP_SESSION"]
        {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn finds_secrets_in_urls_and_command_lines() {
        let mut redactor = Redactor::default();
        let url = "https://ada:hunter22@h.invalid/s/Zm9vYmFy0123456789abcdef/mcp?api_key=k-1234&page=first";
        redactor.learn_url(&Url::parse(url).unwrap());
        assert_eq!(redactor.mask(url), "https://***@h.invalid/s/***/mcp?api_key=***&page=first");

        let line = "run --token t0k3n-abc --port 8080 DB=postgres://app:pg-pass@db/x --api-key=zzzz9 -H Authorization:abcd1";
        redactor.learn_arguments(&line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!(
            redactor.mask(line),
            "run --token *** --port 8080 DB=postgres://***@db/x --api-key=*** -H Authorization:***"
        );
    }

    #[test]
    fn finds_credentials_inside_variables_of_any_name() {
        let mut redactor = Redactor::default();
        redactor.learn_variable("AUTH_HEADER", "Bearer hunter2hunter2");
        redactor.learn_variable(
            "SETTINGS",
            r#"{"upstream": {"api_key": "abc-123", "region": "north"}}"#,
        );
        assert_eq!(redactor.mask("hunter2hunter2 abc-123 north"), "*** *** north");
    }

    #[test]
    fn a_very_short_token_is_masked_only_beside_its_scheme() {
        let mut redactor = Redactor::default();
        redactor.learn_header("Authorization", "Bearer a");
        assert_eq!(redactor.mask("a header: Bearer a"), "a header: Bearer ***");
    }
}
