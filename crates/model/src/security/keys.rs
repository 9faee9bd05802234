//! Recognising credentials by their form alone.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::secrets::{
    Strength, find_credentials, has_random_part, is_credential_name, is_placeholder, name_before,
    strength,
};

/// No key is longer, and a hostile text must not cost more than this for each prefix in it.
const MAX_LENGTH: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// With its article, such as `an AWS access key id`.
    pub kind: &'static str,
    /// The secret part.
    pub range: Range<usize>,
}

#[derive(Clone, Copy)]
enum Form {
    /// At least this many letters, digits, `-` and `_`.
    Word(usize),
    /// Exactly this many capitals and digits.
    Capitals(usize),
    Jwt,
    Bearer,
    Pem,
    UrlPassword,
    /// A secret path follows.
    Path(usize),
}

#[rustfmt::skip]
const FORMATS: &[(&[&str], Form, &str)] = &[
    (&["AKIA", "ASIA"], Form::Capitals(16), "an AWS access key id"),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], Form::Word(20), "a GitHub token"),
    (&["glpat-"], Form::Word(20), "a GitLab token"),
    (&["sk-ant-"], Form::Word(20), "an Anthropic API key"),
    (&["sk-"], Form::Word(20), "an API key"),
    (&["sk_live_", "rk_live_", "sk_test_", "whsec_"], Form::Word(16), "a Stripe secret"),
    (&["xoxa-", "xoxb-", "xoxp-", "xoxs-", "xapp-"], Form::Word(20), "a Slack token"),
    (&["hooks.slack.com/services/"], Form::Path(30), "a Slack webhook"),
    (&["AIza"], Form::Word(30), "a Google API key"),
    (&["GOCSPX-", "ya29."], Form::Word(24), "a Google OAuth secret"),
    (&["npm_"], Form::Word(36), "an npm token"),
    (&["pypi-AgE"], Form::Word(40), "a PyPI token"),
    (&["hf_"], Form::Word(34), "a Hugging Face token"),
    (&["SG."], Form::Path(60), "a SendGrid key"),
    (&["shpat_", "shpss_"], Form::Word(32), "a Shopify token"),
    (&["dop_v1_"], Form::Word(60), "a DigitalOcean token"),
    (&["eyJ"], Form::Jwt, "a signed JSON Web Token"),
    (&["Bearer ", "bearer "], Form::Bearer, "a bearer token"),
    (&["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"], Form::Pem, "a private key"),
    (&["://"], Form::UrlPassword, "a password in a URL"),
];

type Finder = Option<AhoCorasick>;

static PREFIXES: LazyLock<(Finder, Vec<(Form, &str)>)> = LazyLock::new(|| {
    let each = || FORMATS.iter().flat_map(|row| row.0.iter().map(move |prefix| (prefix, row)));
    let forms = each().map(|(_, row)| (row.1, row.2)).collect();
    // A DFA would search faster, but take longer to build than most runs spend searching.
    let finder = AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .match_kind(MatchKind::LeftmostLongest)
        .build(each().map(|(prefix, _)| *prefix));
    (finder.ok(), forms)
});

/// What the keys of known issuers start with.
pub(crate) fn key_prefixes() -> impl Iterator<Item = &'static str> {
    let is_key = |form: &Form| matches!(form, Form::Word(_) | Form::Capitals(_) | Form::Jwt);
    FORMATS.iter().filter(move |row| is_key(&row.1)).flat_map(|row| row.0.iter().copied())
}

/// Keys in the formats of known issuers, in order. Placeholders and documented examples are left out.
pub fn find_keys(text: &str) -> Vec<Key> {
    let (finder, forms) = &*PREFIXES;
    let mut keys: Vec<Key> = Vec::new();
    for hit in finder.iter().flat_map(|finder| finder.find_iter(text)) {
        let (form, kind) = forms[hit.pattern().as_usize()];
        if keys.last().is_none_or(|last| last.range.end <= hit.start())
            && let Some(range) = secret_at(text.as_bytes(), hit.range(), form)
            && !is_placeholder(&text[range.clone()])
        {
            keys.push(Key { kind, range });
        }
    }
    keys
}

/// Values that follow a telling name, as in `password=hunter22`. Far less certain than [`find_keys`].
pub fn find_assigned(text: &str) -> Vec<Key> {
    let is_telling = |value: &str| strength(value) >= Strength::Mixed && !is_placeholder(value);
    let values = find_credentials(text).into_iter().filter(|it| is_telling(&text[it.clone()]));
    // A bare `token` is often a cursor.
    let is_named = |range: &Range<usize>| {
        name_before(text, range.start).is_some_and(|it| is_credential_name(it) && it != "token")
    };
    values.filter(is_named).map(|range| Key { kind: "a password or key", range }).collect()
}

fn secret_at(bytes: &[u8], prefix: Range<usize>, form: Form) -> Option<Range<usize>> {
    // Raw JSON puts the `n` of an escaped newline before a key.
    let is_at_start = match &bytes[..prefix.start] {
        [.., b'\\', b'n' | b't'] | [] => true,
        [.., before] => !is_word(*before),
    };
    let with_prefix = |rest: Range<usize>| prefix.start..rest.end;
    match form {
        Form::Pem => {
            let is_body = |byte| is_token(byte) && byte != b'-' || b"\\\r\n ".contains(&byte);
            let body = run(bytes, prefix.end, is_body);
            let longest = bytes[body.clone()].split(u8::is_ascii_whitespace).map(<[u8]>::len).max();
            (longest >= Some(40)).then_some(body)
        }
        Form::UrlPassword => {
            let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"/@\"'<>{}$*?#".contains(&byte);
            let pair = run(bytes, prefix.end, is_plain);
            let colon = bytes[pair.clone()].iter().position(|byte| *byte == b':')?;
            let password = pair.start + colon + 1..pair.end;
            let is_secret = password.len() >= 4 && has_digit(&bytes[password.clone()]);
            (bytes.get(pair.end) == Some(&b'@') && is_secret).then_some(password)
        }
        _ if !is_at_start => None,
        Form::Word(shortest) => Some(run(bytes, prefix.end, is_word))
            .filter(|rest| rest.len() >= shortest && is_random(&bytes[rest.clone()]))
            .map(with_prefix),
        Form::Path(shortest) => {
            Some(run(bytes, prefix.end, |byte| is_word(byte) || b"./".contains(&byte)))
                .filter(|rest| rest.len() >= shortest && is_random(&bytes[rest.clone()]))
                .map(with_prefix)
        }
        Form::Capitals(length) => Some(run(bytes, prefix.end, |byte| byte.is_ascii_alphanumeric()))
            .filter(|rest| rest.len() == length)
            .filter(|rest| !bytes[rest.clone()].iter().any(u8::is_ascii_lowercase))
            .filter(|rest| bytes[prefix.start + 1] == b'K' || has_digit(&bytes[rest.clone()]))
            .map(with_prefix),
        Form::Bearer => Some(run(bytes, prefix.end, is_token))
            .filter(|rest| rest.len() >= 20 && has_digit(&bytes[rest.clone()])),
        Form::Jwt => {
            let whole = with_prefix(run(bytes, prefix.end, |byte| is_word(byte) || byte == b'.'));
            let mut parts = bytes[whole.clone()].split(|byte| *byte == b'.').skip(1);
            let (claims, signature) = (parts.next()?, parts.next()?);
            (claims.starts_with(b"eyJ") && signature.len() >= 8).then_some(whole)
        }
    }
}

/// The ASCII bytes from `start` on that belong.
fn run(bytes: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    start..start + bytes[start..].iter().take(MAX_LENGTH).take_while(|byte| belongs(**byte)).count()
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(&byte)
}

fn is_token(byte: u8) -> bool {
    is_word(byte) || b".~+/=".contains(&byte)
}

fn has_digit(bytes: &[u8]) -> bool {
    bytes.iter().any(u8::is_ascii_digit)
}

fn is_random(bytes: &[u8]) -> bool {
    has_random_part(&String::from_utf8_lossy(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(text: &str, find: fn(&str) -> Vec<Key>) -> Vec<&str> {
        find(text).into_iter().map(|key| &text[key.range]).collect()
    }

    #[test]
    fn keys_are_found_by_their_form() {
        let body = "q7Lm2Xv9Rt4Kp8Zc3Wn6Bd1Hy5Fs0Ja7Ge2Uo9Ti4";
        for prefix in ["ghp_", "sk-proj-", "sk_live_", "xoxb-12-", "AIza", "eyJhbGci.eyJzdWIi."] {
            let key = format!("{prefix}{body}");
            assert_eq!(secrets(&format!("é \\n{key}\""), find_keys), [&key]);
        }
        assert_eq!(secrets("to postgres://shop:hunter22@db/x", find_keys), ["hunter22"]);
        assert_eq!(find_keys(&format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END")).len(), 1);
        assert_eq!(secrets(r#"{"API_KEY": "a1b2c3d4e5"}"#, find_assigned), ["a1b2c3d4e5"]);
    }

    #[test]
    fn names_and_placeholders_are_not_keys() {
        for honest in [
            "sk-learn-pipeline-for-python3",
            "task-0123456789abcdef0123456789",
            "npm_config_registry_for_the_second_workspace_2",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx1",
            "postgres://user:password@db/x http://localhost:3000/a@b",
            "Starts with -----BEGIN PRIVATE KEY----- and must be given as one line of text in the form",
            "password: undefined, api_key=REDACTED",
        ] {
            assert!(find_keys(honest).is_empty() && find_assigned(honest).is_empty(), "{honest}");
        }
    }
}
