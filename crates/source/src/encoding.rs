//! Text as editors and shells save it.

/// Reads UTF-8 or UTF-16. On failure, gives the text before the first fault.
pub fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let zeros =
        |first| bytes.iter().take(1024).skip(first).step_by(2).filter(|byte| **byte == 0).count();
    let is_mostly_zero = |first| zeros(first) * 4 > bytes.len().min(1024);
    let text = if bytes.starts_with(&[0xFF, 0xFE]) || is_mostly_zero(1) {
        decode_utf16(&bytes, u16::from_le_bytes)
    } else if bytes.starts_with(&[0xFE, 0xFF]) || is_mostly_zero(0) {
        decode_utf16(&bytes, u16::from_be_bytes)
    } else {
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            String::from_utf8_lossy(valid).into_owned()
        })
    }?;
    match text.split_once('\0') {
        Some((before, _)) => Err(before.to_owned()),
        None => Ok(text),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(c) = decoded else { return Err(text) };
        text.push(c);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text) }
}

/// Drops the byte order mark, and makes every line ending `\n`.
pub fn tidy(text: String) -> String {
    // Ctrl-Z is the end mark that `copy` and other old Windows tools append.
    let text = text.trim_start_matches('\u{FEFF}').trim_end_matches('\u{1A}');
    if !text.contains('\r') {
        return text.to_owned();
    }
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}
