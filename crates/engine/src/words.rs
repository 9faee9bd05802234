//! Splitting names and prose into words, in any script, and the English words that we know.
//!
//! A word that we do not know is taken to mean something, so other languages lose nothing.

use std::collections::HashMap;
use std::sync::LazyLock;

/// The rest of a longer text is not read.
const MAX_WORDS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Article,
    Glue,
    /// Could stand in the description of any tool.
    Stock,
    Get,
    Find,
    /// Other words for looking without touching.
    Look,
    Create,
    Change,
    Destroy,
    /// Often changes something, but as often only computes.
    MayChange,
    Plain,
}

const LEXICON: [(Kind, &str); 10] = [
    (Kind::Article, "a an the"),
    (
        Kind::Glue,
        "and or of to in on at by for from with as is are be it its this that these you your if \
         not no do does don t s e g can will should has have only also then any some",
    ),
    (
        Kind::Stock,
        "use used using needed other nothing must when whenever instead avoid prefer never always tool function method return \
         example stuff thing something data handle process manage perform run execute work help \
         helper useful utility various need want call input output result parameter param argument \
         required optional safe safely readonly destructive idempotent mutating mutate mutation \
         side effect irreversible caution warning important error best powerful fast easy robust \
         reliable efficient comprehensive amazing great description keyword mcp ai llm operation action",
    ),
    (Kind::Get, "get fetch retrieve read lookup obtain load"),
    (Kind::Find, "find search query"),
    (
        Kind::Look,
        "list show view describe check count preview validate inspect explain estimate calculate \
         compute status history info",
    ),
    (Kind::Create, "create insert"),
    (
        Kind::Change,
        "write update modify edit save send upload rename move cancel deploy publish revoke \
         overwrite set reset install uninstall restart transfer",
    ),
    (Kind::Destroy, "delete remove drop purge destroy erase wipe kill terminate"),
    (
        Kind::MayChange,
        "add append apply change clear close commit disable enable make mark merge pay place post \
         push put refund replace start stop store submit switch toggle permanently new",
    ),
];

static KINDS: LazyLock<HashMap<&str, Kind>> = LazyLock::new(|| {
    let entries = LEXICON.into_iter();
    entries.flat_map(|(kind, all)| all.split(' ').map(move |word| (word, kind))).collect()
});

#[derive(Clone, Debug)]
pub struct Word {
    /// In lower case.
    pub text: String,
    pub kind: Kind,
    /// How many sentences have ended before it.
    pub sentence: usize,
}

impl Word {
    fn new(text: &str, sentence: usize) -> Self {
        let text = text.to_lowercase();
        let known = |stem: &str| KINDS.get(stem).copied();
        let inflected = || {
            let stem = text.strip_suffix('s').filter(|stem| stem.len() > 2)?;
            known(stem)
                .or_else(|| known(stem.strip_suffix('e').filter(|stem| stem.len() > 3)?))
                .or_else(|| known(&format!("{}y", stem.strip_suffix("ie")?)))
        };
        Self { kind: known(&text).or_else(inflected).unwrap_or(Kind::Plain), text, sentence }
    }

    pub fn is_any(&self, words: &str) -> bool {
        words.split(' ').any(|word| word == self.text)
    }

    pub fn reads(&self) -> bool {
        matches!(self.kind, Kind::Get | Kind::Find | Kind::Look)
    }

    pub fn changes(&self) -> bool {
        matches!(self.kind, Kind::Create | Kind::Change | Kind::Destroy)
    }

    /// Whether it is any form of a word that may tell of a change, such as "deleting" or "modified".
    pub fn is_about_change(&self) -> bool {
        let may_change = |word: &Self| word.changes() || word.kind == Kind::MayChange;
        let stem = self.text.strip_suffix("ing").or_else(|| self.text.strip_suffix("ed"));
        may_change(self)
            || self.is_any(
                "sent written made dropped dropping side affect alter altering touch touching",
            )
            || stem.is_some_and(|stem| {
                [stem.to_owned(), format!("{stem}e"), format!("{}y", stem.trim_end_matches('i'))]
                    .iter()
                    .any(|verb| may_change(&Self::new(verb, 0)))
            })
    }

    /// The same for words that a model takes for the same.
    pub fn meaning(&self) -> &str {
        match self.kind {
            Kind::Get => "get",
            Kind::Find => "find",
            Kind::Create => "create",
            Kind::Destroy if self.is_any("remove removes deletes erase erases") => "delete",
            _ => &self.text,
        }
    }

    pub fn singular(&self) -> &str {
        self.text.strip_suffix('s').unwrap_or(&self.text)
    }
}

/// Whether the character's script puts no spaces between words: Thai, Lao, Burmese, Khmer, Chinese, Japanese.
pub fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0x0E00..=0x0EFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x2E80..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF)
}

/// Splits at punctuation, at camel humps and around numbers. A character of an unspaced script is a word.
pub fn words(text: &str) -> Vec<Word> {
    let mut found = Vec::new();
    let runs = text.split_whitespace().scan(0, |ended, token| {
        let sentence = *ended;
        *ended += usize::from(token.ends_with(['.', '!', '?']));
        Some(token.split(|c: char| !c.is_alphanumeric()).map(move |run| (run, sentence)))
    });
    for (run, sentence) in runs.flatten() {
        let (mut start, mut last) = (0, None);
        for (at, c) in run.char_indices().take_while(|(at, _)| *at < MAX_WORDS * 4) {
            let breaks = |last: char| {
                is_unspaced(last)
                    || is_unspaced(c)
                    || last.is_lowercase() && c.is_uppercase()
                    || last.is_numeric() != c.is_numeric()
            };
            if last.replace(c).is_some_and(breaks) {
                found.push(Word::new(&run[start..at], sentence));
                start = at;
            }
        }
        found.extend((start < run.len()).then(|| Word::new(&run[start..], sentence)));
        if found.len() >= MAX_WORDS {
            break;
        }
    }
    found
}

pub fn sentences(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    words.chunk_by(|a, b| a.sentence == b.sentence)
}

/// Only text that is surely English can be faulted for lacking an English word.
pub fn is_english(words: &[Word]) -> bool {
    let opens_in_english =
        words.first().is_some_and(|word| word.reads() || word.kind == Kind::Stock);
    words.iter().all(|word| word.text.is_ascii())
        && (words.iter().any(|word| word.is_any("the and this that with from your given"))
            || opens_in_english && words.iter().any(|word| word.kind == Kind::Article))
}

/// Whether the prose has the name, however its words are joined.
pub fn mentions(prose: &[Word], name: &str) -> bool {
    let name = words(name);
    let joined: String = name.iter().map(|word| word.text.as_str()).collect();
    let is_name = |window: &[Word]| window.iter().zip(&name).all(|(a, b)| a.text == b.text);
    name.is_empty()
        || prose.iter().any(|word| word.text == joined)
        || prose.windows(name.len()).any(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_in_names_and_in_any_script() {
        let found: Vec<_> =
            words("getUser_v2 缺少city").into_iter().map(|word| word.text).collect();
        assert_eq!(found, ["get", "user", "v", "2", "缺", "少", "city"]);
        assert!(words("modifies pushes deletes").iter().all(|word| word.kind != Kind::Plain));
        assert!(mentions(&words("The order ID is missing"), "order_id"));
        assert!(!mentions(&words("invalid"), "id"));
    }
}
