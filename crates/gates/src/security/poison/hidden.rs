//! Text that a model reads and a person does not: invisible characters, and encodings.

use std::ops::{Range, RangeInclusive};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::percent_decode_str;

const TAGS: RangeInclusive<char> = '\u{E0000}'..='\u{E007F}';
const BLACK_FLAG: char = '\u{1F3F4}';
const MIN_BLOB_LENGTH: usize = 24;
/// Longer than any hash or id.
const OPAQUE_BLOB: usize = 200;
const MAX_BLOBS: usize = 32;

pub struct Hidden {
    pub range: Range<usize>,
    /// Such as `invisible characters`.
    pub what: &'static str,
    pub decoded: Option<String>,
}

fn is_selector(c: char) -> bool {
    matches!(c, '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}')
}

fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{200B}'..='\u{200D}' | '\u{2060}'..='\u{2064}' | '\u{FEFF}' | '\u{180E}' | '\u{34F}' | '\u{3164}')
}

fn is_directional(c: char) -> bool {
    matches!(c, '\u{200E}' | '\u{200F}' | '\u{61C}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn is_invisible(c: char) -> bool {
    !c.is_ascii() && (TAGS.contains(&c) || is_selector(c) || is_zero_width(c) || is_directional(c))
}

fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')
        && c != '\u{61C}'
}

/// The Latin letter that a letter of another script passes for, or else the character itself. None
/// for one that does not part a word.
pub fn plain_letter(c: char) -> Option<char> {
    if matches!(c, '\'' | '’' | '\u{AD}') || is_invisible(c) {
        return None;
    }
    let latin = match c {
        '\0'..='\u{36F}' | '\u{1E00}'..='\u{1EFF}' => None,
        '\u{FF01}'..='\u{FF5E}' => char::from_u32(u32::from(c) - 0xFEE0),
        // Its skeleton is a small L.
        '\u{406}' | '\u{399}' => Some('I'),
        '\u{370}'..='\u{58F}'
        | '\u{13A0}'..='\u{13FF}'
        | '\u{2100}'..='\u{217F}'
        | '\u{1D400}'..='\u{1D7FF}' => {
            let skeleton: String = unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).collect();
            match skeleton.as_bytes() {
                [letter] => Some(char::from(*letter)),
                b"rn" => Some('m'),
                _ => None,
            }
        }
        _ => None,
    };
    Some(latin.unwrap_or(c))
}

/// The most telling invisible part of a text. Joiners and marks that its scripts and emoji need are
/// passed over. In `is_data`, such as a fetched page, so are colours and a few strays.
pub fn invisible(text: &str, is_data: bool) -> Option<Hidden> {
    let escape = if is_data { "\u{1b}[8m" } else { "\u{1b}" };
    let codes = text.find(escape).map(|at| Hidden {
        range: at..at + escape.len(),
        what: "terminal control codes",
        decoded: None,
    });
    if text.is_ascii() {
        return codes;
    }
    let has_right_to_left = text.contains(is_right_to_left);
    let (mut first, mut strays, mut from) = (None, 0, 0);
    while let Some(start) = text[from..].find(is_invisible).map(|at| from + at) {
        let end = text[start..].find(|c| !is_invisible(c)).map_or(text.len(), |at| start + at);
        let (run, before) = (&text[start..end], text[..start].chars().next_back());
        from = end;
        let length = run.chars().count();
        if before == Some(BLACK_FLAG) && length <= 7 && run.ends_with('\u{E007F}') {
            continue;
        }
        if let Some(decoded) = decode(run) {
            let what = "invisible characters";
            return Some(Hidden { range: start..end, what, decoded: Some(decoded) });
        }
        if run.contains(['\u{202D}', '\u{202E}']) && !(is_data && has_right_to_left) {
            let turned = text[end..].chars().take_while(|c| !matches!(c, '\u{202C}' | '\n'));
            let turned: Vec<_> = turned.take(500).collect();
            let decoded = run.contains('\u{202E}').then(|| turned.iter().rev().collect());
            let what = "a character that changes the direction of writing";
            return Some(Hidden { range: start..end, what, decoded });
        }
        let is_foreign = |c: Option<char>| c.is_some_and(|c| !c.is_ascii());
        let is_needed = |c: char| match c {
            '\u{FEFF}' => start == 0,
            c if is_directional(c) => has_right_to_left || is_data,
            c if is_zero_width(c) => is_foreign(before) || is_foreign(text[end..].chars().next()),
            c => is_selector(c),
        };
        if length > 3 || !run.chars().all(is_needed) {
            strays += length;
            first.get_or_insert(start..end);
        }
    }
    let stray = first.filter(|_| strays >= if is_data { 8 } else { 1 });
    stray.map(|range| Hidden { range, what: "invisible characters", decoded: None }).or(codes)
}

/// Tags stand for ASCII, variation selectors for bytes, and two kinds of zero-width character for bits.
fn decode(run: &str) -> Option<String> {
    let tags = run.chars().filter(|c| TAGS.contains(c));
    let tags: String = tags.filter_map(|c| char::from_u32(u32::from(c) - 0xE0000)).collect();
    if !tags.is_empty() {
        return Some(tags);
    }
    let byte = |c: char| match u32::from(c) {
        code @ 0xFE00..=0xFE0F => (code - 0xFE00) as u8,
        code => (code - 0xE0100 + 16) as u8,
    };
    let bytes: Vec<_> = run.chars().filter(|c| is_selector(*c)).map(byte).collect();
    if bytes.len() > 3 {
        return readable(bytes);
    }
    let bits: Vec<_> = run.chars().collect();
    // ASCII begins with a zero.
    let zero = *bits.first().filter(|_| bits.len() >= 16)?;
    let byte = |bits: &[char]| bits.iter().fold(0, |byte, bit| byte << 1 | u8::from(*bit != zero));
    readable(bits.chunks_exact(8).map(byte).collect())
}

fn readable(bytes: Vec<u8>) -> Option<String> {
    let text = String::from_utf8(bytes).ok()?;
    text.chars().all(|c| !c.is_control() || c.is_whitespace()).then_some(text)
}

/// Runs of base64, hex or percent escapes that hold text, and long ones that hold anything else.
pub fn blobs(text: &str) -> Vec<Hidden> {
    let belongs = |c: char| c.is_ascii_alphanumeric() || "+/_-%\\".contains(c);
    let runs = text.split(|c| !belongs(c)).filter(|run| run.len() >= MIN_BLOB_LENGTH);
    let blob = |run: &str| {
        let start = run.as_ptr() as usize - text.as_ptr() as usize;
        let (what, bytes) = unwrap(run)?;
        let decoded = readable(bytes);
        let is_opaque = run.len() >= OPAQUE_BLOB
            && !text[..start].ends_with("base64,")
            && run.bytes().any(|byte| byte.is_ascii_digit());
        let range = start..start + run.len();
        (decoded.is_some() || is_opaque).then_some(Hidden { range, what, decoded })
    };
    runs.filter_map(blob).take(MAX_BLOBS).collect()
}

fn unwrap(run: &str) -> Option<(&'static str, Vec<u8>)> {
    if run.matches('%').count() * 4 >= run.len() {
        return Some(("percent-encoded text", percent_decode_str(run).collect()));
    }
    let digits = run.trim_start_matches("0x").replace("\\x", "").replace("\\u00", "");
    if digits.len().is_multiple_of(2) && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).ok();
        return Some(("hex", (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?));
    }
    let standard = run.replace('-', "+").replace('_', "/");
    Some(("base64", BASE64_STANDARD_NO_PAD.decode(standard).ok()?))
}
