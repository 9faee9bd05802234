//! Making untrusted text safe and short enough to show.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

/// Marks every place where text was cut. Redaction relies on it to find the halves of a secret.
pub const ELLIPSIS: char = '…';

/// Whether a character could move the cursor, reorder a line or hide in it.
pub fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{061C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}'
            | '\u{2060}'..='\u{2069}' | '\u{FEFF}' | '\u{FFF9}'..='\u{FFFB}' | '\u{FFFE}' | '\u{FFFF}'
            | '\u{E0000}'..='\u{E007F}')
}

/// Spells out newlines and every other deceptive character, as `\n` or `\u{1b}`.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_deceptive)
}

/// A path, as [`one_line`] shows it.
pub fn path(path: &Path) -> String {
    one_line(&path.to_string_lossy()).into_owned()
}

/// Like [`one_line`], but keeps newlines and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_deceptive(c) && !matches!(c, '\n' | '\t'))
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// Writes the deceptive characters that JSON leaves raw as `\u` escapes. The value is unchanged.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c > '~' && is_deceptive(c);
    if !json.contains(needs_escape) {
        return Cow::Borrowed(json);
    }
    let mut escaped = String::with_capacity(json.len() + 8);
    for c in json.chars() {
        if needs_escape(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// Indented JSON that is safe to print, with a newline at its end.
pub fn pretty_json(value: &Value) -> String {
    format!("{}\n", printable_json(&format!("{value:#}")))
}

/// A string as it is, and any other value as JSON.
pub fn spelling(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The first `bytes` of the text's SHA-256, in hex. Stored files and fingerprints depend on it.
pub fn digest(text: &str, bytes: usize) -> String {
    hex(&Sha256::digest(text)[..bytes])
}

/// At most `characters` of the text, then `…`.
pub fn shorten(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((cut, _)) => Cow::Owned(format!("{}{ELLIPSIS}", &text[..cut])),
        None => Cow::Borrowed(text),
    }
}

/// Someone else's words, short and in double quotes, for use inside a sentence of ours.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", shorten(text, 120))
}

/// A scalar as it is written, and a container by its kind.
pub fn show(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        Value::Array(_) | Value::Object(_) => kind(value).to_owned(),
        scalar => scalar.to_string(),
    }
}

/// `a string`, `an array`, `null`.
pub fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

/// `1 tool`, `1,200 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

pub fn thousands(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// `64 MiB`, `1.5 KiB`, `900 bytes`.
pub fn size(bytes: usize) -> String {
    let unit = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")]
        .into_iter()
        .find(|(unit, _)| bytes >= *unit);
    match unit {
        Some((unit, name)) if bytes.is_multiple_of(unit) => format!("{} {name}", bytes / unit),
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => count(bytes, "byte"),
    }
}

/// `80 ms`, `1.5 s`, `30 s`.
pub fn duration(duration: std::time::Duration) -> String {
    match duration.as_millis() {
        millis @ 0..1000 => format!("{millis} ms"),
        millis if millis % 1000 < 100 => format!("{} s", millis / 1000),
        millis => format!("{}.{} s", millis / 1000, millis % 1000 / 100),
    }
}

/// How many characters must be added, removed, changed or swapped to turn one into the other.
pub fn edit_distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(a, b)
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, 200).to_lowercase();
    let likeness =
        |candidate: &str| strsim::jaro_winkler(&word, &shorten(candidate, 200).to_lowercase());
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_and_direction_changes_are_spelled_out() {
        assert_eq!(one_line("a\u{1b}[2J\u{202e}\nb é👩‍💻"), "a\\u{1b}[2J\\u{202e}\\nb é👩‍💻");
        assert_eq!(printable("a\r\nb"), "a\\r\nb");
    }

    #[test]
    fn printable_json_keeps_the_value() {
        let value = Value::from("\u{9b}31m \u{e0041}");
        let json = value.to_string();
        let json = printable_json(&json);
        assert!(json.is_ascii());
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
    }

    #[test]
    fn suggests_only_near_words() {
        assert_eq!(nearest("comand", ["command", "args"]), Some("command"));
        assert_eq!(nearest("zebra", ["command", "args"]), None);
    }
}
