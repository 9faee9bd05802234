//! Estimating how many tokens a text takes, with no tokenizer.

use mcpassay_engine::words::is_unspaced;

#[derive(Clone, Copy, PartialEq)]
enum CharClass {
    Letters,
    Digits,
    Marks,
    Spaces,
    /// Of a script whose words take more tokens than Latin ones.
    OtherLetters,
    Unspaced,
}

impl CharClass {
    fn of(c: char) -> Self {
        match c {
            _ if c.is_ascii_alphabetic() => Self::Letters,
            _ if c.is_ascii_digit() => Self::Digits,
            _ if c.is_ascii_whitespace() => Self::Spaces,
            _ if c.is_ascii() => Self::Marks,
            _ if is_unspaced(c) || c >= '\u{2000}' => Self::Unspaced,
            _ => Self::OtherLetters,
        }
    }

    /// In tenths of a token. A lone space or mark mostly joins the word after it.
    fn cost(self, length: usize, next: Option<Self>) -> usize {
        match self {
            Self::Letters => 10 + 2 * length.saturating_sub(10),
            Self::Spaces if length == 1 && next != Some(Self::Digits) => 0,
            Self::Spaces => 10 * length.div_ceil(16),
            Self::Marks if length == 1 && next == Some(Self::Letters) => 1,
            Self::Marks => 10 + 3 * length.saturating_sub(3),
            Self::Digits => 10 * length.div_ceil(3),
            Self::OtherLetters => 3 * length,
            Self::Unspaced => 7 * length,
        }
    }
}

/// Splits text as byte-pair tokenizers do before they merge, and prices each piece by its length.
pub fn estimate(text: &str) -> usize {
    let (mut tenths, mut length, mut last) = (0, 0, (CharClass::Letters, ' '));
    for c in text.chars() {
        let run = CharClass::of(c);
        if length > 0 && (run != last.0 || last.1.is_ascii_lowercase() && c.is_ascii_uppercase()) {
            tenths += last.0.cost(std::mem::take(&mut length), Some(run));
        }
        (length, last) = (length + 1, (run, c));
    }
    (tenths + if length > 0 { last.0.cost(length, None) } else { 0 }).div_ceil(10)
}
