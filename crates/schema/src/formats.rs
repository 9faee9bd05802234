//! The `format` keyword. Where RFCs disagree or go into detail, a value is admitted.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use email_address::EmailAddress;
use fluent_uri::{Iri, IriRef, Uri, UriRef};
use regex::Regex;
use serde_json::Value;

type Check = fn(&str) -> bool;

macro_rules! matching {
    ($($part:literal),+) => {
        |text: &str| {
            static REGEX: LazyLock<Regex> =
                LazyLock::new(|| Regex::new(concat!("^(?:", $($part),+, ")$")).expect("a fixed pattern"));
            REGEX.is_match(text)
        }
    };
}

const IS_POINTER: Check = matching!("(/([^/~]|~[01])*)*");
const IS_TIME: Check = matching!(
    r"([01][0-9]|2[0-3]):[0-5][0-9]:([0-5][0-9]|60)(\.[0-9]+)?",
    r"([Zz]|[+-]([01][0-9]|2[0-3]):[0-5][0-9])"
);
const IS_LABEL: Check = matching!("[0-9A-Za-z]([0-9A-Za-z-]{0,61}[0-9A-Za-z])?");
const IS_DURATION: Check =
    matching!("P([0-9]+W|([0-9]+Y)?([0-9]+M)?([0-9]+D)?(T([0-9]+H)?([0-9]+M)?([0-9]+S)?)?)");

const CHECKS: [(&str, Check); 18] = [
    ("date", is_date),
    ("date-time", |text| {
        text.split_once(['T', 't']).is_some_and(|(date, time)| is_date(date) && IS_TIME(time))
    }),
    ("duration", |text| IS_DURATION(text) && !text.ends_with(['P', 'T'])),
    ("email", |text| text.is_ascii() && is_email(text)),
    ("hostname", is_hostname),
    ("idn-email", is_email),
    ("ipv4", |text| text.parse::<Ipv4Addr>().is_ok()),
    ("ipv6", |text| text.parse::<Ipv6Addr>().is_ok()),
    ("iri", |text| Iri::parse(text).is_ok()),
    ("iri-reference", |text| IriRef::parse(text).is_ok()),
    ("json-pointer", IS_POINTER),
    ("regex", jsonschema_regex::is_valid_ecma_regex),
    ("relative-json-pointer", matching!("(0|[1-9][0-9]*)(#|(/([^/~]|~[01])*)*)")),
    ("time", IS_TIME),
    ("uri", |text| Uri::parse(text).is_ok()),
    ("uri-reference", |text| UriRef::parse(text).is_ok()),
    (
        "uri-template",
        matching!(
            r#"([^\x00-\x20"%<>\\^`{|}\x7f]|%[[:xdigit:]]{2}"#,
            r"|\{[+#./;?&=,!@|]?",
            r"([[:word:]]|%[[:xdigit:]]{2})(\.?([[:word:]]|%[[:xdigit:]]{2}))*(\*|:[1-9][0-9]{0,3})?",
            r"(,([[:word:]]|%[[:xdigit:]]{2})(\.?([[:word:]]|%[[:xdigit:]]{2}))*(\*|:[1-9][0-9]{0,3})?)*\})*"
        ),
    ),
    ("uuid", matching!("[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}")),
];

fn is_date(text: &str) -> bool {
    (matching!("[0-9]{4}-[0-9]{2}-[0-9]{2}"))(text) && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_hostname(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(IS_LABEL)
}

fn is_email(text: &str) -> bool {
    let is_domain =
        |domain: &str| !domain.is_ascii() || domain.starts_with('[') || is_hostname(domain);
    text.parse::<EmailAddress>().is_ok_and(|address| is_domain(address.domain()))
}

pub(crate) fn is_known(format: &str) -> bool {
    CHECKS.iter().any(|(known, _)| *known == format)
}

/// Whether `value` has the format. One that JSON Schema does not define admits everything.
pub(crate) fn admits(format: &str, value: &Value) -> bool {
    let check = CHECKS.iter().find(|(known, _)| *known == format);
    check.zip(value.as_str()).is_none_or(|((_, check), text)| check(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SAMPLES: &str = "2024-02-29 2024-02-29T10:15:30.5+01:00 10:15:30Z P1Y2M3DT4H5M6S P3W a.b@example.com \
        é@exämple.com api-1.example.com 10.0.0.1 ::ffff:1 https://example.com/a%20b?c=d#é ../a /a~0/b 1/a \
        ^(?=a)[b-c]+$ /a/{b}{?c,d*}{e:3} 7c9e6679-7425-40de-944b-e07fc1f90ae7";

    #[test]
    fn agrees_with_the_jsonschema_crate_and_never_rejects_more() {
        let mut rng = fastrand::Rng::with_seed(1);
        let samples: Vec<Vec<char>> = SAMPLES.split(' ').map(|it| it.chars().collect()).collect();
        let mut texts: Vec<String> = samples.iter().map(String::from_iter).collect();
        for sample in samples.iter().cycle().take(4000) {
            let (mut text, at) = (sample.clone(), rng.usize(..sample.len()));
            let other = rng.choice("0139aTZ-.:/@%~{}( é\n".chars().collect::<Vec<_>>());
            text.splice(at..at + rng.usize(..2), other.filter(|_| rng.bool()));
            texts.push(String::from_iter(text));
        }
        // Built as it is here, that crate leaves idn-email unchecked.
        assert!(is_email("é@exämple.com") && !is_email("exämple.com"));
        for (format, check) in CHECKS.into_iter().filter(|(format, _)| *format != "idn-email") {
            let options = jsonschema::draft202012::options().should_validate_formats(true);
            let peer = options.build(&json!({"format": format})).unwrap();
            let (valid, invalid): (Vec<_>, Vec<_>) =
                texts.iter().partition(|it| peer.is_valid(&json!(it)));
            let rejected: Vec<_> = valid.iter().filter(|it| !check(it)).collect();
            let admitted: Vec<_> = invalid.iter().filter(|it| check(it)).collect();
            assert!(!valid.is_empty() && rejected.is_empty(), "{format} rejects {rejected:?}");
            assert!(admitted.len() * 100 < invalid.len(), "{format} admits {admitted:?}");
        }
    }
}
