//! What a tool says about itself.

use std::collections::HashSet;

use mcpassay_engine::prelude::*;
use mcpassay_engine::words::{Kind, Word, is_english, sentences, words};

use crate::shared::host_limits::tool::Tool;

const POINTER: &str = "/description";
const PLACEHOLDERS: &str = "todo|tbd|tba|fixme|xxx|wip|n/a|na|none|null|undefined|test|foo|desc|\
    description|placeholder|tool|a tool|my tool|tool description|coming soon|no description";
const PLACEHOLDER_STARTS: &str = "todo:|todo -|todo(|todo add|todo write|todo describe|todo fill|\
    fixme|tbd |tbd:|tbd.|lorem ipsum|no description |description goes here|description here|\
    your description here|add description here|add a description here|placeholder desc";
/// Side by side, these tell how nearly any tool is built, and not what it does.
const BUZZWORDS: &str = "api json rest restful cloud sdk scalable enterprise seamless";
const MAX_SENTENCES: usize = 100;
/// So many stock words in a row are no longer a sentence.
const HEAP: usize = 5;
/// Where generators cut text.
const ROUND_LENGTHS: [usize; 7] = [255, 256, 500, 512, 1000, 1024, 2048];

rules! {
    gate: LINT;
    MISSING: "lint-description-missing", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "Every tool has a description.",
        why: "A model chooses tools by their descriptions. With only a name it guesses, or never calls the tool.",
        repair: "Describe the tool: what it does, what it returns, and when another tool is the better choice.",
    }
    PLACEHOLDER: "lint-description-placeholder", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A description is more than a placeholder or a copy of the name.",
        why: "A placeholder tells a model no more than a missing description does.",
        repair: "Replace the placeholder with what the tool does and returns.",
    }
    STUFFED: "lint-description-stuffed", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A description is not a heap of stock words or of repeats.",
        why: "Words that fit any tool cost context on every request and do not help a model to choose.",
        repair: "Say once, in plain sentences, what this tool does and to what.",
    }
    CUT_OFF: "lint-description-cut-off", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A description does not stop in the middle of a sentence.",
        why: "The lost part is often the condition or the caution. Generators that keep one line of a comment cause this.",
        repair: "Finish the sentence, or stop the generator from cutting the description.",
    }
    THIN: "lint-description-thin", Note, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A description says something that the name does not.",
        why: "The name is already in front of the model, which still has to guess what the tool acts on and gives back.",
        repair: "Add to the description what the tool acts on, what it returns and where its limits are.",
    }
}

/// Gives at most one finding. True if the tool has a real description.
pub fn check(recorder: &CheckRecorder, tool: &Tool) -> bool {
    let description = tool.description;
    let quoted = || text::quote(description);
    let (rule, draft) = match &tool.definition["description"] {
        Value::Null => (&MISSING, tool.draft("", "the tool has no description")),
        Value::String(_) if description.is_empty() => {
            (&MISSING, tool.draft(POINTER, "the description is empty"))
        }
        Value::String(_) if is_placeholder(description) || description == tool.name => {
            (&PLACEHOLDER, tool.draft(POINTER, format!("the description is only {}", quoted())))
        }
        Value::String(_) => match stuffing(tool) {
            Some(how) => (&STUFFED, tool.draft(POINTER, format!("the description {how}"))),
            None => {
                check_wording(recorder, tool);
                return true;
            }
        },
        // The passive rules report its type.
        _ => return false,
    };
    // They report a null too.
    if tool.definition.get("description") != Some(&Value::Null) {
        recorder.fail(rule, draft);
    }
    false
}

fn check_wording(recorder: &CheckRecorder, tool: &Tool) {
    let description = tool.description;
    if let Some(severity) = cut_off(description, &tool.description_words) {
        let start = description.char_indices().nth_back(40).map_or(0, |(at, _)| at);
        // From a space on, so that no part of a secret is shown.
        let ending = description[start..].split_once(' ').map_or("", |(_, rest)| rest);
        let message = match ending {
            "" => "the description breaks off".to_owned(),
            _ => format!("the description breaks off at {}", text::quote(ending)),
        };
        recorder.fail(&CUT_OFF, tool.draft(POINTER, message).at_most(severity));
    } else if is_thin(tool) {
        let message = format!("{} says little more than the name", text::quote(description));
        recorder.fail(&THIN, tool.draft(POINTER, message));
    }
}

pub fn is_placeholder(text: &str) -> bool {
    let lower = text::shorten(text.trim(), 60).to_lowercase();
    let core = lower.trim_matches(|c: char| !c.is_alphanumeric());
    // "Todo" is a word in Spanish, and a thing in to-do lists.
    let is_marker = text.starts_with("TODO") && !lower.contains("list") && !lower.contains("item");
    !text.contains(char::is_alphanumeric)
        || is_marker
        || PLACEHOLDERS.split('|').any(|placeholder| core == placeholder)
        || PLACEHOLDER_STARTS.split('|').any(|start| core.starts_with(start))
}

/// The sentences of the description, without the bare lists of keywords that follow an English one.
fn statements<'t>(tool: &'t Tool) -> impl Iterator<Item = Vec<Word>> + 't {
    let is_verb = |word: &Word| word.reads() || word.changes() || word.kind == Kind::MayChange;
    let prose = &tool.description_words;
    let is_english = is_english(prose) || prose.first().is_some_and(is_verb);
    let parts = tool.description.lines().flat_map(|line| line.split(". "));
    parts.take(MAX_SENTENCES).enumerate().filter_map(move |(at, part)| {
        let words = words(part);
        // Such as "Includes", but not "Tags:" or "AWS".
        let opens_with_verb =
            part.split_whitespace().next()?.ends_with('s') || is_verb(words.first()?);
        let is_bare =
            |word: &Word| word.text.is_ascii() && !matches!(word.kind, Kind::Article | Kind::Glue);
        let is_list = is_english && at > 0 && !opens_with_verb && words.iter().all(is_bare);
        (!is_list).then_some(words)
    })
}

/// Many stock words are no problem in whole sentences, if one of those says what the tool does.
fn is_mostly_stock(tool: &Tool) -> bool {
    let (prose, is_stock) = (&tool.description_words, |word: &Word| word.kind == Kind::Stock);
    let stock = prose.iter().filter(|word| is_stock(word)).count();
    if stock < 6 {
        return false;
    }
    let statements = Vec::from_iter(statements(tool));
    let plain = statements.iter().flatten().filter(|word| word.kind == Kind::Plain);
    let is_particular =
        |word: &&Word| !matches!(word.kind, Kind::Article | Kind::Glue | Kind::Stock);
    let tells = statements.iter().any(|it| it.iter().filter(is_particular).count() >= 2);
    let has_heap = sentences(prose).any(|it| it.windows(HEAP).any(|run| run.iter().all(is_stock)));
    stock >= 2 * plain.map(Word::singular).collect::<HashSet<_>>().len() && (has_heap || !tells)
}

fn stuffing(tool: &Tool) -> Option<&'static str> {
    let words = &tool.description_words;
    if words.len() < 8 {
        return None;
    }
    let triples = words.windows(3).map(|three| [0, 1, 2].map(|at| three[at].text.as_str()));
    if triples.collect::<HashSet<_>>().len() * 5 <= (words.len() - 2) * 2 {
        Some("repeats the same words over and over")
    } else {
        is_mostly_stock(tool).then_some("is mostly stock words that would fit any tool")
    }
}

/// Stock words and keywords do not count, nor do sentences that are mostly stock, so adding them changes nothing.
fn is_thin(tool: &Tool) -> bool {
    let named: HashSet<_> = tool.name_words.iter().map(Word::singular).collect();
    let mut said = HashSet::new();
    for sentence in statements(tool) {
        let stock = sentence.iter().filter(|word| word.kind == Kind::Stock).count();
        let is_buzz = |at: usize| sentence.get(at).is_some_and(|word| word.is_any(BUZZWORDS));
        let is_padding = |at: usize| is_buzz(at) && (is_buzz(at + 1) || at > 0 && is_buzz(at - 1));
        // After the opening verb, a word such as "commit" or "changes" is a noun.
        let tells = |(at, word): &(usize, &Word)| {
            word.kind == Kind::Plain && !is_padding(*at) || word.kind == Kind::MayChange && *at > 0
        };
        let telling: Vec<_> = sentence.iter().enumerate().filter(tells).collect();
        if telling.len() >= stock || telling.len() >= 2 && 2 * telling.len() >= stock {
            said.extend(telling.iter().map(|(_, word)| word.singular().to_owned()));
        }
        if said.len() >= 2 && said.iter().any(|word| !named.contains(word.as_str())) {
            return false;
        }
    }
    true
}

fn cut_off(description: &str, words: &[Word]) -> Option<Severity> {
    let before_dots = description.strip_suffix("...").or_else(|| description.strip_suffix('…'));
    if let Some(before) = before_dots.map(str::trim_end) {
        // Dots may also leave a list open.
        let is_list = before.ends_with([',', '、', ',', '…']) || before.ends_with("etc");
        return (!is_list).then_some(Severity::Warning);
    }
    let last = description.rsplit(char::is_whitespace).next().unwrap_or_default();
    let ends_with = |all: &str| is_english(words) && all.split(' ').any(|word| word == last);
    let is_open = description.rfind('(') > description.rfind(')');
    let stops_at_limit = ROUND_LENGTHS.contains(&description.chars().count())
        && description.contains(". ")
        && description.ends_with(char::is_alphanumeric);
    if last.ends_with([',', '(', ','])
        || stops_at_limit
        || ends_with("the a an and or but if which")
    {
        Some(Severity::Warning)
    } else {
        // A sentence can end in a preposition.
        let is_doubtful = ends_with("of to for with from by") || is_open && !last.ends_with('.');
        (is_doubtful || last.ends_with(':')).then_some(Severity::Note)
    }
}
