//! Finding credentials in a text by what stands before them.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::names::is_switch;
use super::{Secrecy, Strength, has_random_part, holds_credential, secrecy, strength};
use crate::security::find_keys;

/// A hostile text must not cost more than this for each name in it.
const MAX_VALUE: usize = 4096;
const MAX_NAME: usize = 64;
const MAX_GAP: usize = 16;
/// What follows a name in a signature, a message or a document, where no value is meant.
#[rustfmt::skip]
const NOT_VALUES: &[&str] = &[
    "any", "empty", "expired", "hidden", "incorrect", "int", "invalid", "missing", "nil", "number", "optional",
    "redacted", "required", "set", "str", "string", "undefined", "unknown", "unset",
];

/// Keys of known issuers, and values that stand as credentials do: after `password=`, `Bearer` or
/// `Set-Cookie:`, or in a URL. In order and without overlaps.
pub fn find_credentials(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = find_keys(text).into_iter().map(|key| key.range).collect();
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        let length = bytes[at..].iter().take_while(|byte| is_name_byte(**byte)).count();
        let (name, before) = (at..at + length, found.len());
        if (1..=MAX_NAME).contains(&length) {
            after_name(text, name, &mut found);
        }
        // Raw JSON puts the `n` of an escaped newline before a name.
        let is_escape = matches!(bytes[at..], [b'\\', b'n' | b'r' | b't', ..]);
        at += length.max(1) + usize::from(is_escape);
        at = found[before..].last().map_or(at, |value| at.max(value.end));
    }
    found.retain(|range| text.get(range.clone()).is_some_and(|value| !is_template(value)));
    crate::redact::merged(found)
}

fn after_name(text: &str, name: Range<usize>, found: &mut Vec<Range<usize>>) {
    let (word, rest) = (&text[name.clone()], &text[name.end..]);
    if rest.starts_with("://") {
        return found.extend(url_password(text, name.end + "://".len()));
    }
    if rest.starts_with(' ') && is_scheme(word) {
        let value =
            run(text, name.end + 1, |c| c.is_ascii_alphanumeric() || "-_.~+/=%".contains(c));
        let value = trimmed(text, value);
        if is_credential_of(word, &text[value.clone()]) {
            return found.push(value);
        }
    }
    let closed = rest.trim_start_matches('\\').strip_prefix(['"', '\'']).unwrap_or(rest);
    let signed = closed.trim_start_matches(' ');
    let sign = ["=>", "==", "::", "=", ":", "is "].into_iter().find(|it| signed.starts_with(it));
    let Some(sign) = sign.filter(|sign| !matches!(*sign, "==" | "::")) else { return };
    let value = signed[sign.len()..].trim_start_matches(' ');
    let (start, before) = (text.len() - value.len(), text[..name.start].chars().next_back());
    let quoted = quoted(text, start, before == Some(';'));
    if word.eq_ignore_ascii_case("cookie") || word.eq_ignore_ascii_case("set-cookie") {
        let header = quoted.unwrap_or_else(|| run(text, start, |c| !"\r\n\"\\".contains(c)));
        // After the first pair of `Set-Cookie` come its attributes.
        let pairs = if word.len() == "cookie".len() { usize::MAX } else { 1 };
        return found.extend(cookie_values(text, header).take(pairs));
    }
    let secrecy = secrecy(word);
    if secrecy == Secrecy::None || before == Some('/') {
        return;
    }
    let is_in_query = matches!(before, Some('?' | '&'));
    let mut range = quoted.clone().unwrap_or_else(|| bare(text, start, is_in_query));
    let scheme = text[range.start..].get(..8).or(text.get(range.start..)).unwrap_or_default();
    let scheme = scheme.split_once(' ').map(|(scheme, _)| scheme).filter(|it| is_scheme(it));
    if let Some(scheme) = scheme {
        range = bare(text, range.start + scheme.len() + 1, false);
    }
    let value = &text[range.clone()];
    let is_attached = sign == "=" && start == name.end + 1;
    let is_named = holds_credential(word, value)
        || secrecy == Secrecy::Likely && is_attached && strength(value) > Strength::Word
        || (is_in_query && !word.to_lowercase().ends_with("token")
            || !word.contains(char::is_lowercase))
            && has_random_part(value);
    let is_last = matches!(
        text[range.end..].chars().next(),
        None | Some('\r' | '\n' | '"' | '\\' | ',' | ';' | '}')
    );
    let is_plain = value.chars().all(|c| c.is_alphabetic() || "-_./'".contains(c));
    let is_value = match sign {
        _ if quoted.is_some() => true,
        _ if is_switch(value) || NOT_VALUES.contains(&value.to_lowercase().as_str()) => false,
        _ if value.starts_with(['{', '[']) || value.contains('(') && !has_digit(value) => false,
        // A count, as in `token: 512`.
        _ if value.len() < 3 || value.len() < 6 && word.to_lowercase().ends_with("token") => false,
        // In a sentence, a plain word is more likely to be about the secret.
        "is " => !is_plain && value.len() >= 4,
        _ => is_attached || is_last || !is_plain || strength(value) > Strength::Guessable,
    };
    if is_named && is_value {
        found.push(range);
    }
}

/// What is between the quotes that open at `start`, which raw JSON may have escaped.
fn quoted(text: &str, start: usize, takes_braces: bool) -> Option<Range<usize>> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_VALUE)];
    let escapes = rest.bytes().take_while(|byte| *byte == b'\\').count();
    let closing = match rest.as_bytes().get(escapes)? {
        quote @ (b'"' | b'\'') => *quote,
        b'{' if takes_braces => b'}',
        _ => return None,
    };
    let (inner, mut backslashes) = (start + escapes + 1, 0);
    for (at, byte) in rest.bytes().enumerate().skip(escapes + 1) {
        match byte {
            // Each level of escaping doubles the backslashes of the value itself.
            _ if byte == closing && backslashes % (2 * escapes + 2) == escapes => {
                return Some(inner..start + at - escapes);
            }
            b'\n' => return Some(inner..start + at),
            b'\\' => backslashes += 1,
            _ => backslashes = 0,
        }
    }
    Some(inner..start + rest.len())
}

fn bare(text: &str, start: usize, is_in_query: bool) -> Range<usize> {
    let ends = if is_in_query { "\"'`;\\<&#" } else { "\"'`;\\<" };
    let mut value = run(text, start, |c| !c.is_whitespace() && !ends.contains(c));
    // The first pair of a form has nothing before it to say that `&` ends it.
    let next_pair = text[value.clone()].split_once('&').filter(|(_, rest)| rest.contains('='));
    value.end = next_pair.map_or(value.end, |(own, _)| start + own.len());
    trimmed(text, value)
}

fn run(text: &str, start: usize, belongs: impl Fn(char) -> bool) -> Range<usize> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_VALUE)];
    start..start + rest.find(|c| !belongs(c)).unwrap_or(rest.len())
}

fn trimmed(text: &str, value: Range<usize>) -> Range<usize> {
    value.start..value.start + text[value].trim_end_matches([',', '.', ')', ']', '}']).len()
}

fn cookie_values(text: &str, header: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = header.start;
    text[header].split(';').filter_map(move |pair| {
        let pair_start = start;
        start += pair.len() + 1;
        let (name, value) = pair.split_once('=').filter(|it| !it.0.trim().contains(' '))?;
        let value_start = pair_start + name.len() + 1;
        Some(value_start..value_start + value.find(' ').unwrap_or(value.len()))
    })
}

/// `start` is just after `://`.
fn url_password(text: &str, start: usize) -> Option<Range<usize>> {
    let authority = run(text, start, |c| !c.is_whitespace() && !"/?\"'<>\\,".contains(c));
    let (user_info, _) = text[authority].rsplit_once('@')?;
    let (user, password) = user_info.split_once(':')?;
    (password != "password").then(|| start + user.len() + 1..start + user_info.len())
}

pub fn is_url_password(text: &str, range: &Range<usize>) -> bool {
    let Some(before) = text[..range.start].strip_suffix(':') else { return false };
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_NAME))..];
    text[range.end..].starts_with('@')
        && before.rsplit_once("://").is_some_and(|(_, user)| !user.contains([' ', '/']))
}

/// The name that a value at `at` is given to, as in `name=`, `"name": "`, `name is ` and `--name `.
pub fn name_before(text: &str, at: usize) -> Option<&str> {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(MAX_NAME + MAX_GAP))..at];
    let named = before.trim_end_matches(|c| " \t=:>\"'`\\,".contains(c));
    let gap = &before[named.len()..];
    let named = named.strip_suffix(" is").unwrap_or(named);
    let start = named.len() - named.bytes().rev().take_while(|byte| is_name_byte(*byte)).count();
    let is_escape = named[..start].ends_with('\\') && named[start..].starts_with(['n', 'r', 't']);
    let name = &named[start + usize::from(is_escape)..];
    // Only a flag is followed by its value in a list.
    let is_listed = gap.contains(',') && !name.starts_with('-');
    (!name.is_empty() && !gap.is_empty() && !is_listed).then_some(name)
}

/// Whether it is the word before the credentials in an `Authorization` header.
pub fn is_scheme(word: &str) -> bool {
    ["bearer", "basic", "token", "apikey", "dpop"].iter().any(|it| word.eq_ignore_ascii_case(it))
}

/// Outside a header, these words are also plain English.
fn is_credential_of(scheme: &str, value: &str) -> bool {
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = BASE64_STANDARD.decode(value).unwrap_or_default();
        return value.len() >= 8 && pair.contains(&b':') && pair.iter().all(u8::is_ascii_graphic);
    }
    scheme.eq_ignore_ascii_case("bearer") && strength(value) >= Strength::Mixed
}

/// Whether it only stands for a value, as `***`, `${TOKEN}` and `<token>` do.
fn is_template(value: &str) -> bool {
    let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    value.chars().all(|c| "*.…".contains(c))
        || value.starts_with(['<', '{']) && value.ends_with(['>', '}'])
        || value.starts_with("${")
        || value.strip_prefix('$').is_some_and(is_variable)
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(&byte)
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        find_credentials(text).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn finds_a_value_by_what_stands_before_it() {
        for (text, secret) in [
            ("Server=db;Password=a&b;Timeout=3", "a&b"),
            ("Driver=x;Pwd={a;b};Uid=c", "a;b"),
            ("host=db password=tiger user=a", "tiger"),
            ("host=db password='a b' user=a", "a b"),
            ("AccountName=a;AccountKey=bm90LXJlYWw1==", "bm90LXJlYWw1=="),
            ("jdbc:postgresql://db/x?password=tiger&ssl=true", "tiger"),
            ("redis://:p@ss@db:6379/0", "p@ss"),
            ("user: ada\npassword: swordfish\n", "swordfish"),
            ("Your password is Tr0ub4dor-1.", "Tr0ub4dor-1"),
            ("sent Authorization: Basic YWRhOnRpZ2Vy to it", "YWRhOnRpZ2Vy"),
            ("Set-Cookie: session=abc; Path=/", "abc"),
            (r#"{"pin":7391,"n":1}"#, "7391"),
            (r#"{"text":"a\n{\"pwd\": \"a\\\"b\"}"}"#, r#"a\\\"b"#),
        ] {
            assert_eq!(found(text), [secret], "{text}");
        }
    }

    #[test]
    fn talk_about_secrets_is_left_alone() {
        for text in [
            "Args:\n  password: The user's password\n  api_key: str\n",
            "The password is required. A token is short-lived. Basic authentication works.",
            r#"{"password":{"type":"string"},"token":null,"pwd":"/home/ada","pass":12,"key":"a1b2c3d4"}"#,
            "cat: /etc/passwd: Permission denied",
            "token = get_token(); password=${PASSWORD}; Authorization: Bearer <token>",
            "http://localhost:3000/a@b?page_token=q7Lm2Xv9Rt4Kp8Zc",
        ] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_text_can_be_scanned(text in r#"(password|Cookie|Bearer|is|://|[ =:;&@"'\\{é\n1n]){0,24}"#) {
            found(&text);
            (0..=text.len()).filter(|at| text.is_char_boundary(*at)).for_each(|at| _ = name_before(&text, at));
        }
    }
}
