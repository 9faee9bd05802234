//! The spellings that a secret is likely to come back in.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use crate::text::one_line;

/// As it is, and as URLs, shells and JSON escape it.
pub fn escaped(secret: &str) -> Vec<String> {
    let json = json_escaped(secret);
    let mut spellings = vec![
        secret.to_owned(),
        secret.replace(' ', "+"),
        secret.replace('\'', r"'\''"),
        one_line(secret).into_owned(),
        json.replace('/', "\\/"),
        json_escaped(&json),
        ascii_escaped(&json),
        json,
    ];
    if secret.contains('\n') {
        spellings.extend(secret.lines().filter(|line| line.len() >= 16).map(str::to_owned));
    }
    spellings
}

fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// As Python's `json` writes text by default.
fn ascii_escaped(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape).collect()
}

/// Base64 depends on where the secret starts in the encoded text, so there are three spellings,
/// each without the characters that it shares with its neighbours.
pub fn base64(secret: &[u8]) -> Vec<String> {
    let mut spellings = vec![BASE64_STANDARD_NO_PAD.encode(secret)];
    for offset in 0..3usize {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], secret].concat());
        spellings
            .push(encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6].to_owned());
    }
    spellings.retain(|spelling| spelling.len() >= 6);
    let url_safe: Vec<_> =
        spellings.iter().map(|each| each.replace('+', "-").replace('/', "_")).collect();
    [spellings, url_safe].concat()
}
