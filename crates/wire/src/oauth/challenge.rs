//! The Bearer challenge of a `WWW-Authenticate` header.

use super::CHALLENGE_HEADER;
use crate::http::Headers;

/// Parameter names are in lower case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Challenge(Vec<(String, String)>);

impl Challenge {
    /// The first Bearer challenge, among any others in any number of headers.
    pub fn of(headers: &Headers) -> Option<Self> {
        let lines = headers.0.iter().filter(|(name, _)| name == CHALLENGE_HEADER);
        lines.map(|(_, line)| String::from_utf8_lossy(line)).find_map(|line| Self::parse(&line))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(each, value)| each == name && !value.is_empty());
        found.map(|(_, value)| value.as_str())
    }

    fn parse(mut rest: &str) -> Option<Self> {
        let mut bearer: Option<Self> = None;
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',']);
            if rest.is_empty() {
                return bearer;
            }
            let (word, after) = split_before(rest, &[' ', '\t', ',', '=']);
            rest = after;
            match after.trim_start().strip_prefix('=') {
                Some(after) => {
                    let (value, after) = value(after.trim_start());
                    rest = after;
                    if let Some(bearer) = &mut bearer {
                        bearer.0.push((word.to_ascii_lowercase(), value));
                    }
                }
                // A word with no value names the next scheme.
                None if bearer.is_some() => return bearer,
                None => bearer = word.eq_ignore_ascii_case("bearer").then(Self::default),
            }
        }
    }
}

fn split_before<'t>(text: &'t str, ends: &[char]) -> (&'t str, &'t str) {
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

/// A quoted string or a bare word, and what follows it.
fn value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (word, rest) = split_before(text, &[' ', '\t', ',']);
        return (word.to_owned(), rest);
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            other => value.push(other),
        }
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bearer_challenge_is_found_among_others() {
        let line = r#"Negotiate YWJj==, Basic realm="a, Bearer b", bearer Scope = "read \"all\"",error=invalid_token, DPoP algs="ES256""#;
        let challenge = Challenge::parse(line).unwrap();
        assert_eq!(challenge.get("scope"), Some(r#"read "all""#));
        assert_eq!(challenge.get("error"), Some("invalid_token"));
        assert_eq!((challenge.get("realm"), challenge.get("algs")), (None, None));
    }

    #[test]
    fn odd_headers_end_the_parse() {
        assert_eq!(Challenge::parse("Bearer"), Some(Challenge::default()));
        assert_eq!(Challenge::parse(r#"Bearer a="open\"#).unwrap().get("a"), Some("open"));
        for line in ["", "=", "===,", r#"Basic realm="Bearer""#, "é=\"", "\u{a0}"] {
            assert_eq!(Challenge::parse(line), None, "{line}");
        }
    }
}
