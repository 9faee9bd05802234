//! What a value says about itself.

use crate::security::key_prefixes;

/// How unlikely a text is to turn up by chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// An ordinary word, name or small number, such as `postgres` or `app_user`.
    Word,
    /// Could still be a name, such as `open-sesame` or `hunter2`.
    Guessable,
    /// Eight or more characters that mix letters with digits, or the cases freely.
    Mixed,
    /// Letters and digits change places as often as in generated text.
    Random,
}

pub fn strength(text: &str) -> Strength {
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let is_random = |run: &str| {
        let changes = class_changes(run);
        changes >= 4 && changes * 4 >= run.len() && (digits(run) >= 2 || changes * 2 > run.len())
    };
    let (length, has_letter) = (text.chars().count(), text.contains(char::is_alphabetic));
    let has_free_case = class_changes(text) >= 3 && class_changes(text) * 3 >= length;
    let is_pronounceable = || {
        text.split(|c: char| !c.is_ascii_alphabetic() || "aeiouyAEIOUY".contains(c))
            .all(|consonants| consonants.len() < 5)
    };
    let is_name = text.chars().all(|c| c.is_alphabetic() || c == '_');
    let is_mixed = has_letter && (digits(text) > 0 || has_free_case);
    match () {
        _ if long_runs(text).any(is_random) => Strength::Random,
        _ if length >= 8 && is_mixed && !text.contains(char::is_whitespace) => Strength::Mixed,
        _ if length < 6 => Strength::Word,
        _ if length < 9 && digits(text) == length => Strength::Word,
        _ if length < 14 && is_name && !has_free_case && is_pronounceable() => Strength::Word,
        _ => Strength::Guessable,
    }
}

/// Whether a secret that is seen in a text can only have got there by a leak. A short one or a plain
/// word, such as the password `postgres`, is there for other reasons too.
pub fn is_telling(secret: &str) -> bool {
    secret.len() >= 8 && strength(secret) > Strength::Word
}

/// Tells a key from a name such as `sk-learn-pipeline-for-python3`.
pub fn has_random_part(text: &str) -> bool {
    long_runs(text).any(|run| strength(run) >= Strength::Mixed)
}

fn long_runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| run.len() >= 12)
}

/// How often digits, capitals and other characters follow each other.
fn class_changes(text: &str) -> usize {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    text.as_bytes().windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count()
}

/// Whether it starts as the keys of a known issuer do.
pub fn has_key_prefix(text: &str) -> bool {
    text.len() >= 16
        && key_prefixes().any(|prefix| text.starts_with(prefix))
        && (has_random_part(text) || text.starts_with("AKIA"))
}

/// Whether it says of itself that it is no real secret.
pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let words = ["example", "xxxxxx", "placeholder", "redacted", "your_", "your-", "changeme"];
    value.len() < 400 && words.iter().any(|word| lower.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_graded() {
        for (expected, values) in [
            (Strength::Word, "postgres Password neo4j 123456 app_user minioadmin elasticsearch"),
            (
                Strength::Guessable,
                "open-sesame hunter2 correcthorsebattery qzxkwvbt 4111111111111111",
            ),
            (Strength::Mixed, "hunter22 Tr0ub4dor-env-10 xKqPzLmW"),
            (Strength::Random, "Zq81kfMw02pLx7 ghp_q7Lm2Xv9Rt4Kp8Zc3Wn6"),
        ] {
            values.split(' ').for_each(|value| assert_eq!(strength(value), expected, "{value}"));
        }
    }
}
