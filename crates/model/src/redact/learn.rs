//! Picking the secrets out of what the user gave us: variables, headers, URLs and arguments.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::{Redactor, Scope, URL_USER, spellings};
use crate::secrets::{
    Strength, find_credentials, has_key_prefix, has_random_part, is_credential_name,
    is_public_setting, is_scheme, is_secret_name, name_before, named_arguments, strength, words,
};

/// Their values are of use in a report, and are never credentials.
#[rustfmt::skip]
const PLAIN_HEADERS: &[&str] = &[
    "accept", "accept-encoding", "accept-language", "content-type", "host", "mcp-protocol-version", "origin",
    "user-agent",
];

/// From this length on, a random value that the user gave is taken for a key, whatever its name.
const MIN_GIVEN_KEY: usize = 20;

impl Redactor {
    /// The variables of our own process. A masked command refers to them by name.
    pub fn learn_environment(&mut self, variables: impl IntoIterator<Item = (String, String)>) {
        for (name, value) in variables {
            self.learn_variable(&name, &value);
            self.environment.insert(name, value);
        }
    }

    /// An environment variable, or any other named value.
    pub fn learn_variable(&mut self, name: &str, value: &str) {
        // `MAX_TOKENS=4096` is a setting, and `PIN=4096` is not.
        let max_number = if is_credential_name(name) { 4 } else { 9 };
        let is_setting =
            matches!(value.to_lowercase().as_str(), "true" | "false" | "none" | "null")
                || value.len() < max_number && value.bytes().all(|byte| byte.is_ascii_digit());
        if has_key_prefix(value) {
            self.learn_named(name, value);
        } else if is_secret_name(name) && !is_setting {
            match is_public_setting(name, value) {
                true => _ = self.suspect(value),
                false => self.learn_credential(name, value),
            }
        }
        // Whatever its name, it may hold a URL, a connection string, a header or a JSON object.
        if let Ok(url) = Url::parse(value) {
            self.learn_url_credentials(name, &url);
        }
        if let Some(password) = login_password(name, value) {
            self.learn(password);
        }
        if let Ok(Value::Object(members)) = serde_json::from_str(value) {
            for (name, member) in &members {
                self.learn_variable(name, &crate::text::spelling(member));
            }
        } else {
            for secret in find_credentials(value) {
                match name_before(value, secret.start).unwrap_or_default() {
                    scheme if is_scheme(scheme) => self.learn_token(scheme, &value[secret]),
                    _ => self.learn(&value[secret]),
                }
            }
        }
    }

    /// A variable that the user set for the server, which may be a secret under any name.
    pub fn learn_given(&mut self, name: &str, value: &str) {
        self.learn_variable(name, value);
        if is_identifier_name(name) || !self.suspect(value) {
            return;
        }
        // A long one also stays out of stored files and away from model providers. A UUID or a
        // path is more likely to name something that the conversation is about.
        let is_uuid = value.len() == 36 && value.split('-').count() == 5;
        if value.len() >= MIN_GIVEN_KEY
            && !is_uuid
            && !value.starts_with('/')
            && !is_public_setting(name, value)
        {
            self.add(spellings::escaped(value), Scope::WholeWord, name);
        }
    }

    pub fn learn_header(&mut self, name: &str, value: &str) {
        self.learn_variable(name, value);
        let lower = name.to_ascii_lowercase();
        if PLAIN_HEADERS.contains(&lower.as_str()) {
            return;
        }
        if lower == "cookie" {
            let pairs = value.split(';').filter_map(|pair| pair.split_once('='));
            pairs.for_each(|(name, value)| self.learn_named(name.trim(), value));
        } else if has_random_part(value) && !value.contains(' ') && !is_identifier_name(name) {
            self.learn_named(name, value);
        } else if !value.split_once(' ').is_some_and(|(scheme, _)| is_scheme(scheme)) {
            self.suspected.get_or_insert_default().learn_only_after(&lower, value);
        }
    }

    /// The URL of a server under test. Hosted servers put a key anywhere in it.
    pub fn learn_url(&mut self, url: &Url) {
        self.learn_url_credentials("", url);
        let values = url.query_pairs().map(|(_, value)| value.into_owned());
        for part in values.chain(url.path().split('/').map(decoded)) {
            if has_key_prefix(&part) || part.len() >= 20 && has_random_part(&part) {
                self.learn(&part);
            }
        }
    }

    /// A command line, where a secret may follow a flag or stand as `NAME=value`, a header or a URL.
    pub fn learn_command(&mut self, program: &str, arguments: &[String]) {
        for (name, value) in named_arguments(program, arguments) {
            let lead_in = format!("{name}:");
            let is_header = name.contains('-') && arguments.iter().any(|it| it.contains(&lead_in));
            match Url::parse(value) {
                Ok(url) if url.scheme().starts_with("http") => self.learn_url(&url),
                _ if is_header => self.learn_header(name, value),
                _ => {}
            }
            self.learn_given(name, value);
        }
    }

    pub fn learn_arguments(&mut self, arguments: &[String]) {
        self.learn_command("", arguments);
    }

    /// A value that only looks like a key is kept out of reports and logs, and left alone in data.
    fn suspect(&mut self, value: &str) -> bool {
        let is_one_token = value.chars().all(|c| c.is_ascii_alphanumeric() || "-_+".contains(c));
        let is_base64 = value.len() >= 24 && BASE64_STANDARD.decode(value).is_ok();
        let is_suspect = strength(value) == Strength::Random && (is_one_token || is_base64);
        if is_suspect {
            self.suspected.get_or_insert_default().learn(value);
        }
        is_suspect
    }

    fn learn_url_credentials(&mut self, name: &str, url: &Url) {
        let (user, password) = (decoded(url.username()), url.password().map(decoded));
        if let Some(password) = &password {
            self.learn(password);
            self.learn_base64(&format!("{user}:{password}"));
        }
        let is_web = url.scheme().starts_with("http");
        // With no password, the user name of a web address is a token.
        if is_web && (password.is_none() || has_random_part(&user)) {
            self.learn_named(URL_USER, &user);
        }
        for (name, value) in url.query_pairs().filter(|(name, _)| is_secret_name(name)) {
            self.learn_named(&name, &value);
        }
        if is_web {
            self.learn_path_keys(name, url);
        }
    }

    /// The path of a webhook is its credential, and some APIs take a key after their version.
    fn learn_path_keys(&mut self, name: &str, url: &Url) {
        let path = url.path().trim_end_matches('/');
        let (host, folder) = (url.authority(), path.rsplit_once('/').unwrap_or_default().0);
        let is_webhook = format!("{name} {host}{folder}").to_lowercase().contains("hook");
        let segments: Vec<_> = path.split('/').map(decoded).collect();
        for (index, pair) in segments.windows(2).enumerate() {
            let (before, segment, is_last) = (&pair[0], &pair[1], index + 2 == segments.len());
            let is_announced = matches!(before.as_bytes(), [b'v', b'0'..=b'9']) && is_last
                || is_secret_name(before)
                || segment.starts_with("bot");
            if (is_webhook || is_announced) && has_random_part(segment)
                || is_webhook
                    && is_last
                    && !segment.contains(['-', '_', '.'])
                    && strength(segment) >= Strength::Mixed
            {
                self.learn(segment);
            }
        }
    }

    /// Keeps the scheme of `Bearer abc` readable.
    fn learn_credential(&mut self, name: &str, value: &str) {
        match value.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, token)) => self.learn_token(scheme, token),
            None => self.learn_named(name, value),
        }
    }

    fn learn_token(&mut self, scheme: &str, token: &str) {
        self.learn_named(scheme, token);
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(pair) = BASE64_STANDARD.decode(token.trim())
            && let Some((_, password)) = String::from_utf8_lossy(&pair).split_once(':')
        {
            self.learn(password);
        }
    }
}

/// The password of a login that no URL parser takes: `db://user:a/b?c@host` with nothing escaped,
/// Oracle's `user/password@host`, or `user:password`.
fn login_password<'v>(name: &str, value: &'v str) -> Option<&'v str> {
    let is_named = |any: &[&str]| words(name).iter().any(|word| any.contains(&word.as_str()));
    let (user, password) = match (value.split_once("://"), value.rsplit_once('@')) {
        (Some((_, rest)), _) => rest.rsplit_once('@')?.0.split_once(':')?,
        (None, Some((login, _)))
            if is_named(&["dsn", "conn", "connect", "connection", "db", "database", "oracle"]) =>
        {
            login.split_once(['/', ':'])?
        }
        _ if is_named(&["login", "logon", "userpass"]) => value.split_once(':')?,
        _ => return None,
    };
    let is_port = value.contains("://")
        && password.split('/').next().is_some_and(|it| it.parse::<u16>().is_ok());
    (!is_port && !user.contains('/') && !value.contains(' ') && !password.is_empty())
        .then_some(password)
}

fn is_identifier_name(name: &str) -> bool {
    words(name).last().is_some_and(|last| ["id", "sha", "commit", "version"].contains(&&**last))
}

fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked_command(line: &str) -> String {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let mut redactor = Redactor::default();
        redactor.learn_command(&words[0], &words[1..]);
        redactor.mask(line).into_owned()
    }

    #[test]
    fn finds_secrets_in_urls_and_command_lines() {
        let mut redactor = Redactor::default();
        let url = "https://ada:hunter22@h.invalid/s/Zm9vYmFy0123456789abcdef/mcp?api_key=k-1234&page=first";
        redactor.learn_url(&Url::parse(url).unwrap());
        assert_eq!(
            redactor.mask(url),
            "https://ada:***@h.invalid/s/***/mcp?api_key=***&page=first"
        );
        assert_eq!(
            masked_command(
                "run --token t0k3n-abc --port 8080 DB=postgres://app:app@db/x --api-key=zzzz9 -H Authorization:abcd1"
            ),
            "run --token *** --port 8080 DB=postgres://app:***@db/x --api-key=*** -H Authorization:***"
        );
    }

    #[test]
    fn a_short_flag_gives_a_password_only_to_the_server() {
        assert_eq!(masked_command("npx -y db -p tiger"), "npx -y db -p ***");
        assert_eq!(masked_command("db -pS3cretValue -u a:tiger1"), "db -p*** -u a:***");
        for line in [
            "npx -p db-server db",
            "cargo run -p db-server",
            "db -p 8080",
            "docker run auth-server:latest",
            "db --max-tokens 4096 --no-auth a.json",
            "db -p ./x",
        ] {
            assert_eq!(masked_command(line), line);
        }
    }

    #[test]
    fn finds_credentials_inside_variables_of_any_name() {
        let mut redactor = Redactor::default();
        redactor.learn_variable("AUTH_HEADER", "Bearer hunter2hunter2");
        redactor.learn_variable("A", r#"{"upstream": {"api_key": "abc-123", "region": "north"}}"#);
        redactor.learn_variable("B", "Server=db;Password=tiger-77");
        redactor.learn_variable("C", "https://hooks.invalid/services/T0/B0/q7Lm2Xv9");
        redactor.learn_variable("PRIMARY_KEY", "customer-number");
        assert_eq!(
            redactor.mask("hunter2hunter2 abc-123 north tiger-77 q7Lm2Xv9 customer-number"),
            "*** *** north *** *** customer-number"
        );
    }

    #[test]
    fn finds_the_password_of_a_login_that_is_no_valid_url() {
        for (name, value) in [
            ("A", "postgres://app:t1ger/x?y@db/orders"),
            ("ORACLE_CONN", "scott/t1ger/x?y@db:1521/xe"),
            ("LOGIN", "scott:t1ger/x?y"),
        ] {
            let mut redactor = Redactor::default();
            redactor.learn_variable(name, value);
            assert_eq!(redactor.mask("got t1ger/x?y"), "got ***", "{value}");
        }
        for (name, value) in
            [("A", "http://localhost:8080/users/@me"), ("REPO", "acme/widgets@main")]
        {
            assert_eq!(login_password(name, value), None);
        }
    }

    #[test]
    fn a_long_random_value_is_a_secret_under_any_name_unless_it_is_an_id() {
        let (key, uuid) = ("Zq81kfMw02pLx7Rt4Kp8Zc3W", "7c9e6679-7425-40de-944b-e07fc1f90ae7");
        let mut redactor = Redactor::default();
        redactor.learn_given("UPSTREAM", key);
        redactor.learn_given("WORKSPACE", uuid);
        assert_eq!(redactor.mask(&format!("{key} {uuid}")), format!("*** {uuid}"));
    }

    #[test]
    fn a_very_short_token_is_masked_only_beside_its_scheme() {
        let mut redactor = Redactor::default();
        redactor.learn_header("Authorization", "Bearer a");
        assert_eq!(redactor.mask("a header: Bearer a"), "a header: Bearer ***");
    }

    #[test]
    fn the_value_of_any_header_stays_out_of_logs_and_in_data() {
        let mut redactor = Redactor::default();
        redactor.learn_header("Tenant", "acme");
        assert_eq!(redactor.mask_log("tenant: acme for acme"), "tenant: *** for acme");
        assert_eq!(redactor.mask("tenant: acme"), "tenant: acme");
    }
}
