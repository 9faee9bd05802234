//! Text as editors and shells save it.

use encoding_rs::UTF_8;

/// Reads UTF-8, or the encoding that a byte order mark names. If the bytes are not text, gives the
/// text before the first that is not.
pub fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let (text, _, is_malformed) = UTF_8.decode(&bytes);
    match text.split_once(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER) {
        Some((before, _)) => Err(before.to_owned()),
        None => Ok(text.into_owned()),
    }
}

/// Makes every line ending `\n`.
pub fn tidy(text: String) -> String {
    // Ctrl-Z is the end mark that `copy` and other old Windows tools append.
    let text = text.trim_end_matches('\u{1A}');
    if !text.contains('\r') {
        return text.to_owned();
    }
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}
