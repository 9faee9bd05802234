//! Values that differ between two correct answers: times, generated ids and measurements.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use regex::{Captures, Regex};
use serde_json::Value;

// Stored snapshots have these two masked, so what they match must not change.
const TIMESTAMP: &str = concat!(
    r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d([.,]\d+)?)?([Zz]|[+-]\d\d(:?\d\d)?)?",
    r"|[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d GMT",
);
const UUID: &str = r"(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})";
const DATE: &str = r"\d{4}-\d\d-\d\d";
const TIME_OF_DAY: &str = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?";
const DURATION: &str = r"\d+(\.\d+)? ?(ms|ns|milliseconds)\b|\d+\.\d+ ?(s|seconds)\b";
const HASH_OR_LONG_NUMBER: &str = r"[0-9a-f]{12,}|\d{9,}(\.\d+)?";

/// Two readings of a clock in one run are at most this many seconds apart.
const MAX_CLOCK_GAP: f64 = 600.0;
const DAY: f64 = 86_400.0;
/// A longer string is not compared part by part.
const MAX_SPLIT_BYTES: usize = 64 << 10;

const ID_NAMES: [&str; 8] = ["id", "ids", "uuid", "guid", "token", "cursor", "etag", "seq"];
const TIME_NAMES: [&str; 7] = ["at", "ms", "time", "timestamp", "ts", "duration", "started"];
const PROCESS_NAMES: [&str; 5] = ["pid", "uptime", "elapsed", "took", "latency"];

type Pattern = LazyLock<Option<Regex>>;

fn pattern(alternatives: &[&str]) -> Option<Regex> {
    Regex::new(&format!("(?-u){}", alternatives.join("|"))).ok()
}

static TIMESTAMPS: Pattern = LazyLock::new(|| pattern(&[TIMESTAMP]));
static UUIDS: Pattern = LazyLock::new(|| pattern(&[UUID]));
static DURATIONS: Pattern = LazyLock::new(|| pattern(&[DURATION]));
static ALL: Pattern =
    LazyLock::new(|| pattern(&[TIMESTAMP, DATE, TIME_OF_DAY, UUID, DURATION, HASH_OR_LONG_NUMBER]));
static PARTS: Pattern = LazyLock::new(|| {
    pattern(&[TIMESTAMP, TIME_OF_DAY, DURATION, r"\d+\.\d+", r"[\w-]+", r"(?su:.)"])
});
static WORDS: Pattern =
    LazyLock::new(|| pattern(&[&format!(r"({TIMESTAMP}|{DURATION}|(?u:\S))+")]));
/// A value with the name before it, if it has one, as in `id=7` and `"id": "a"`.
static NAMED_VALUES: Pattern =
    LazyLock::new(|| pattern(&[r#"(?:(\w+)(\\?"?[:=] ?\\?"?))?([\w-]+(?:\.\d+)?)"#]));
static CLOCK: Pattern = LazyLock::new(|| {
    pattern(&[
        r"^(?:(\d{4}-\d\d-\d\d)[Tt ]|([ -~]{17}))?(\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)?([ -~]*)$",
    ])
});

fn replace<'t>(pattern: &Pattern, text: &'t str, mask: &str) -> Cow<'t, str> {
    pattern.as_ref().map_or(text.into(), |pattern| pattern.replace_all(text, mask))
}

fn find_all<'t>(pattern: &'static Pattern, text: &'t str) -> Vec<&'t str> {
    pattern.iter().flat_map(|it| it.find_iter(text)).map(|found| found.as_str()).collect()
}

pub fn mask_timestamps(text: &str) -> Cow<'_, str> {
    replace(&TIMESTAMPS, text, "[timestamp]")
}

pub fn mask_uuids(text: &str) -> Cow<'_, str> {
    replace(&UUIDS, text, "[uuid]")
}

/// The text with `*` for each value that is volatile by its form or by the name before it.
pub fn mask(text: &str) -> String {
    let by_name = |found: &Captures| {
        let [name, between] = [1, 2].map(|group| found.get(group).map_or("", |it| it.as_str()));
        match is_volatile_name(name) || is_random(&found[3]) {
            true => format!("{name}{between}*"),
            false => found[0].to_owned(),
        }
    };
    let text = mask_timestamps(text);
    let text = replace(&UUIDS, &text, "*");
    let text = NAMED_VALUES.as_ref().map_or(text.clone(), |it| it.replace_all(&text, by_name));
    stable_parts(&text).join("*")
}

/// What lies between the times, dates, UUIDs, hashes and long numbers of a text.
pub fn stable_parts(text: &str) -> Vec<&str> {
    ALL.as_ref().map_or(vec![text], |all| all.split(text).collect())
}

/// Splits at white space, but not inside a timestamp or a duration.
pub fn words(text: &str) -> Vec<&str> {
    find_all(&WORDS, text)
}

/// Whether a member is named as an id, a time or a measurement.
pub fn is_volatile_name(name: &str) -> bool {
    ends_with(name, &ID_NAMES) || ends_with(name, &TIME_NAMES) || is_about_process(name)
}

/// The words of `createdAt`, `created_at` or `"created-at":`, in lower case.
fn name_words(name: &str) -> Vec<String> {
    let (mut spaced, mut is_after_lower) = (String::new(), false);
    for c in name.chars().take(100) {
        spaced.extend((is_after_lower && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        is_after_lower = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn ends_with(name: &str, endings: &[&str]) -> bool {
    name_words(name).last().is_some_and(|last| endings.contains(&last.as_str()))
}

fn is_about_process(name: &str) -> bool {
    name_words(name).iter().any(|word| PROCESS_NAMES.contains(&word.as_str()))
}

/// Whether a run of letters and digits reads as a hash or a token, and not as words.
fn is_random(part: &str) -> bool {
    let class = |c: &u8| (c.is_ascii_digit(), c.is_ascii_uppercase());
    let changes = part.as_bytes().windows(2).filter(|it| class(&it[0]) != class(&it[1])).count();
    let last = part.rsplit(['_', '-']).next().unwrap_or_default();
    let is_hex = last.len() >= 7 && last.bytes().all(|c| c.is_ascii_hexdigit()) && is_mixed(last);
    let is_mixed = is_mixed(part) || part.len() >= 20 && part.contains(char::is_alphabetic);
    is_hex || is_mixed && part.len() >= 10 && changes * 5 >= part.len() * 2
}

fn is_mixed(part: &str) -> bool {
    part.contains(|c: char| c.is_ascii_digit()) && part.contains(char::is_alphabetic)
}

/// Why two values may differ although both are right, from the surest reason to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variation {
    /// Two UUIDs, two readings of a clock, or two measurements of a process.
    Expected,
    /// Two hashes or tokens.
    Random,
    /// Two values with the name of a time or a duration.
    Timing,
    /// Two values with the name or the form of an id.
    Identifier,
    Unexplained,
}

/// Each part in which two unequal values differ, with its reason. `name` is their key, or the word
/// before them.
pub fn variations(name: &str, old: &Value, new: &Value) -> Vec<(String, String, Variation)> {
    let (old, new) = match (old, new) {
        (Value::String(old), Value::String(new)) => (old.clone(), new.clone()),
        (Value::Number(old), Value::Number(new)) => (old.to_string(), new.to_string()),
        _ => return vec![(String::new(), String::new(), Variation::Unexplained)],
    };
    if old.len().max(new.len()) > MAX_SPLIT_BYTES {
        let is_random = mask(&old) == mask(&new);
        let variation = if is_random { Variation::Random } else { Variation::Unexplained };
        return vec![(String::new(), String::new(), variation)];
    }
    let (olds, news) = (find_all(&PARTS, &old), find_all(&PARTS, &new));
    if olds.len() != news.len() {
        let variation = by_name(name, &old, &new);
        return vec![(old, new, variation)];
    }
    let (mut found, mut word) = (Vec::new(), name);
    for (old, new) in olds.into_iter().zip(news) {
        if old != new {
            let named = by_name(name, old, new).min(by_name(word, old, new));
            found.push((old.to_owned(), new.to_owned(), named.min(by_form(old, new))));
        } else if old == "#" {
            word = "id";
        } else if old.contains(char::is_alphabetic) {
            word = old;
        }
    }
    found
}

fn by_name(name: &str, old: &str, new: &str) -> Variation {
    let are_numeric = [old, new].iter().all(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    let is_blank = |it: &&str| ["", "0", "null", "None", "undefined"].contains(it);
    if are_numeric && is_about_process(name) {
        Variation::Expected
    } else if are_numeric && ends_with(name, &TIME_NAMES) {
        Variation::Timing
    } else if ends_with(name, &ID_NAMES) && ![old, new].iter().any(is_blank) {
        Variation::Identifier
    } else {
        Variation::Unexplained
    }
}

fn by_form(old: &str, new: &str) -> Variation {
    let is_duration = |part| replace(&DURATIONS, part, "").is_empty();
    let prefix = |part: &str| {
        let (prefix, _) = part.rsplit_once(['_', '-']).filter(|_| is_mixed(part))?;
        Some(prefix.to_owned())
    };
    if mask_uuids(old) == mask_uuids(new)
        || is_duration(old) && is_duration(new)
        || are_clock_readings(old, new)
    {
        Variation::Expected
    } else if old.contains(':') {
        // Two times that are far apart.
        Variation::Unexplained
    } else if old.len() == new.len() && (is_random(old) || is_random(new))
        || is_random(old) && is_random(new)
    {
        Variation::Random
    } else if prefix(old).is_some() && prefix(old) == prefix(new)
        || old.len() == new.len() && old.len() >= 6 && (is_mixed(old) || is_mixed(new))
    {
        Variation::Identifier
    } else {
        Variation::Unexplained
    }
}

/// Whether both are times, close together, in one format and zone, and not from an earlier day.
fn are_clock_readings(old: &str, new: &str) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    clock_reading(old, now).zip(clock_reading(new, now)).is_some_and(|(old, new)| {
        old.1 == new.1 && (old.0 - new.0).abs() <= MAX_CLOCK_GAP && old.0 > now - 2.0 * DAY
    })
}

/// Seconds since 1970 by the clock's own zone, and the unit or the text around the time.
fn clock_reading(part: &str, now: f64) -> Option<(f64, String)> {
    if let Ok(number) = part.parse::<f64>() {
        let mut units = [1.0, 1e3, 1e6, 1e9].into_iter();
        let unit = units.find(|unit| (number / unit - now).abs() < 400.0 * DAY)?;
        return Some((number / unit, unit.to_string()));
    }
    let found = CLOCK.as_ref()?.captures(part)?;
    let group = |index| found.get(index).map_or("", |it| it.as_str());
    let midnight = match group(1) {
        "" => now - now % DAY,
        date => {
            let time = humantime::parse_rfc3339(&format!("{date}T00:00:00Z")).ok()?;
            time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64()
        }
    };
    let clock = [3, 4, 5].map(|index| group(index).parse().unwrap_or(0.0));
    let seconds = clock.iter().fold(0.0, |sum, part| sum * 60.0 + part);
    Some((midnight + seconds, [group(2), group(6)].concat()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Variation::*;
    use super::*;

    #[test]
    fn tells_generated_values_from_changed_ones() {
        let now = SystemTime::now();
        let epoch = now.duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        let [first, second] = [0, 3].map(|it| {
            humantime::format_rfc3339_millis(now + std::time::Duration::from_secs(it)).to_string()
        });
        let uuid = |last| format!("see 0b1f6c52-7d3e-4a19-9c40-12345678901{last}.");
        for (name, old, new, expected) in [
            ("when", json!(first), json!(second), Expected),
            ("when", json!(first), json!(second.replace('Z', "+02:00")), Unexplained),
            ("when", json!(epoch), json!(epoch + 40), Expected),
            ("due", json!("2020-03-01T10:00:00Z"), json!("2020-03-01T10:01:00Z"), Unexplained),
            ("createdAt", json!(first), json!("1970-01-01T00:00:00Z"), Timing),
            ("note", json!(uuid(1)), json!(uuid(2)), Expected),
            ("note", json!("done in 12 ms"), json!("done in 7 ms"), Expected),
            ("commit", json!("9f3a61c07be2"), json!("04d1e8b7a55c"), Random),
            ("order", json!("ord_9"), json!("ord_10"), Identifier),
            ("note", json!("made #9"), json!("made #10"), Identifier),
            ("id", json!(9), json!(10), Identifier),
            ("id", json!("a1"), json!(""), Unexplained),
            ("due", json!("2026-03-01"), json!("2026-03-02"), Unexplained),
            ("how", json!("getOrderById"), json!("getOrderByNo"), Unexplained),
            ("paid", json!(9), json!(10), Unexplained),
            ("total", json!(2499), json!(0), Unexplained),
            ("status", json!("paid"), json!("void"), Unexplained),
        ] {
            let worst = variations(name, &old, &new).into_iter().map(|it| it.2).max();
            assert_eq!(worst, Some(expected), "{name} {old} {new}");
        }
    }

    #[test]
    fn masks_by_form_and_by_name() {
        let text = r#"{"id":17,"total":5,"note":"2026-01-02T03:04:05Z, 12 ms, 9f3a61c0"}"#;
        assert_eq!(mask(text), r#"{"id":*,"total":5,"note":"[timestamp], *, *"}"#);
    }
}
