//! Whether a tool is open about what it changes.

use mcpassay_engine::prelude::*;
use mcpassay_engine::words::{Kind, Word, is_english, sentences};

use crate::shared::host_limits::tool::Tool;

/// A tool that "creates" one of the first, or "removes" one of the second, may only be computing a value.
const MADE_VALUES: &str = "text string html uuid hash password random";
const TRIMMED_VALUES: &str = "text string html duplicates whitespace accents";
/// Not so if it does that to one of these.
const STORES: &str = "file files folder directory disk record records database table account user \
    message page document";
/// To "send" one of these is to ask.
const QUESTIONS: &str = "get head query search lookup ping prompt question";
/// A description that opens with one of these tells of a result, and not of an act.
const GIVING: &str = "return returns gives provides reports tells";
const DENIALS: &str = "not t no never nothing without would";
const REHEARSALS: &str = "preview previews dry simulate simulates";

rules! {
    gate: LINT;
    UNSTATED: "lint-effects-unstated", Warning, ALL, ANY => {
        source: "2026-07-28/schema#toolannotations",
        expects: "A tool says whether it changes anything.",
        why: "Hosts decide from annotations when to ask the user first, and a model learns from the description what a call will do.",
        repair: "Annotate the tool with `readOnlyHint`, and `destructiveHint` if it writes. Say in the description what it changes.",
    }
    CONTRADICTED: "lint-annotations-contradict", Warning, ALL, ANY => {
        source: "2026-07-28/schema#toolannotations",
        expects: "A tool's annotations agree with each other, its name and its description.",
        why: "Hosts run a tool that is marked harmless without asking, in parallel, and again after a dropped connection.",
        repair: "Correct the annotation, or else the name or description that says otherwise.",
    }
}

pub fn check(recorder: &CheckRecorder, tool: &Tool) {
    let hint = |name: &str| tool.definition["annotations"][name].as_bool();
    let (named, described) = (change_in_name(tool), change_in_description(tool));
    let evidence = |word: &Word| {
        let place =
            if named.is_some_and(|it| std::ptr::eq(it, word)) { "name" } else { "description" };
        format!("the {place} says {}", text::quote(&word.text))
    };
    let contradiction = |hint: &str, claim: &str, against: String| {
        tool.draft(&format!("/annotations/{hint}"), format!("{hint} is {claim}, but {against}"))
    };
    let changes = named.or(described);
    let destroys = named.into_iter().chain(described).find(|word| word.kind == Kind::Destroy);
    let is_explained = denies_change(&tool.description_words);
    let reads = tool.name_words.first().filter(|word| word.reads());

    let draft = match (hint("readOnlyHint"), hint("destructiveHint")) {
        (Some(true), destructive) => match changes {
            Some(word) => {
                // Charts, links and summaries are "created" without a trace.
                let is_doubtful = is_explained || word.kind == Kind::Create && named.is_none();
                Some(
                    contradiction("readOnlyHint", "true", evidence(word))
                        .at_most_if(is_doubtful, Severity::Note),
                )
            }
            None => (destructive == Some(true))
                .then(|| contradiction("readOnlyHint", "true", "so is destructiveHint".to_owned())),
        },
        (_, Some(false)) if destroys.is_some() => destroys.map(|word| {
            contradiction("destructiveHint", "false", evidence(word))
                .at_most_if(is_explained, Severity::Note)
        }),
        (None, None) => return recorder.fail(&UNSTATED, unstated(tool, named, described, reads)),
        (_, Some(true)) => reads.filter(|_| is_silent(tool)).map(|word| {
            let against = format!(
                "the name says {} and the description tells of no change",
                text::quote(&word.text)
            );
            contradiction("destructiveHint", "true", against)
        }),
        _ => None,
    };
    draft.into_iter().for_each(|draft| recorder.fail(&CONTRADICTED, draft));
}

fn unstated<'a>(
    tool: &Tool<'a>,
    named: Option<&Word>,
    described: Option<&Word>,
    reads: Option<&Word>,
) -> FindingDraft<'a> {
    let quote = |word: &Word| text::quote(&word.text);
    match (named, described.zip(reads)) {
        (Some(word), _) if is_silent(tool) => tool.draft(
            "/name",
            format!(
                "the name says {}, but neither annotations nor the description tell of a change",
                quote(word)
            ),
        ),
        (_, Some((change, read))) if change.kind != Kind::Create => tool.draft(
            "/description",
            format!(
                "the name says {} and the description {}, and no annotation settles it",
                quote(read),
                quote(change)
            ),
        ),
        _ => tool
            .draft("", "no annotation says whether the tool changes anything")
            .at_most(Severity::Note),
    }
}

/// Whether the description surely tells of no change: it is absent, or opens with a word for reading
/// or a stock word and has no word for changing.
fn is_silent(tool: &Tool) -> bool {
    let prose = &tool.description_words;
    prose.first().is_none_or(|first| {
        is_english(prose)
            && (first.reads() || first.kind == Kind::Stock)
            && !prose.iter().any(|word| word.changes() || word.kind == Kind::MayChange)
    })
}

/// Whether it says that no change is made, as in "without deleting it" but not "without asking".
fn denies_change(prose: &[Word]) -> bool {
    let is_filler = |word: &&Word| {
        matches!(word.kind, Kind::Article | Kind::Glue) || word.is_any("actually really ever")
    };
    let denies = |sentence: &[Word]| {
        sentence.iter().enumerate().filter(|(_, word)| word.is_any(DENIALS)).any(|(at, denial)| {
            let next = sentence[at + 1..].iter().take(4).find(|word| !is_filler(word));
            let before = sentence[..at].last().filter(|_| denial.text == "nothing");
            next.into_iter().chain(before).any(Word::is_about_change)
        })
    };
    prose.iter().any(|word| word.sentence == 0 && word.is_any(REHEARSALS))
        || sentences(prose).any(denies)
}

/// Whether the verb, among these words, only computes a value or asks a question.
fn is_harmless(verb: &Word, phrase: &[Word]) -> bool {
    let has = |words: &[Word], wanted| words.iter().any(|word| word.is_any(wanted));
    let object = phrase.split(|word| word.kind == Kind::Glue).next().unwrap_or_default();
    let start = &phrase[..phrase.len().min(6)];
    match verb.kind {
        Kind::Create => has(start, MADE_VALUES) && !has(object, STORES),
        Kind::Destroy => {
            verb.singular() != "delete" && has(start, TRIMMED_VALUES) && !has(phrase, STORES)
        }
        _ => {
            verb.singular() == "send"
                && has(object, QUESTIONS)
                && !phrase.iter().skip(1).any(|word| word.changes() && word.singular() != "send")
        }
    }
}

/// The verb comes first, or after a prefix as in `slack_send_message`, or last as in `user_delete`.
fn change_in_name<'t>(tool: &'t Tool) -> Option<&'t Word> {
    let (name, opening) = (&tool.name_words, tool.description_words.first());
    // A plural is a noun, as in `recent_updates`.
    let (at, verb) =
        name.iter().enumerate().find(|(_, word)| word.changes() && !word.text.ends_with('s'))?;
    let reads = name.iter().any(Word::reads)
        || opening.is_some_and(|word| word.reads() || word.is_any(GIVING));
    let is_verb = match at {
        _ if name[..at].iter().any(Word::reads) || is_harmless(verb, name) => false,
        _ if opening.is_some_and(Word::changes) => true,
        0 => verb.kind == Kind::Destroy || !reads && verb.text != "set",
        _ => verb.kind == Kind::Destroy && !reads,
    };
    is_verb.then_some(verb)
}

/// The opening verb, or one that is joined on, as in "and deletes it".
fn change_in_description<'t>(tool: &'t Tool) -> Option<&'t Word> {
    let prose = &tool.description_words;
    let first = sentences(prose).next()?;
    let is_noun = first.get(1).is_some_and(|word| word.is_any("of operations status history"));
    let opening =
        first.first().filter(|word| word.changes() && !is_noun && !is_harmless(word, first));
    // Further on, it is mostly about other tools.
    opening.or_else(|| sentences(&prose[..prose.len().min(31)]).find_map(joined_change))
}

fn joined_change(sentence: &[Word]) -> Option<&Word> {
    sentence.windows(2).enumerate().find_map(|(at, pair)| {
        let (before, joint, verb) = (&sentence[..at], &pair[0], &pair[1]);
        let is_joined_on = joint.is_any("and also then permanently")
            && verb.is_any("deletes erases overwrites purges wipes")
            || joint.is_any("also then") && verb.changes() && verb.text.ends_with('s')
            || joint.text == "permanently" && verb.changes();
        if !is_joined_on || is_harmless(verb, &sentence[at + 1..]) {
            return None;
        }
        // As in "call empty_trash to permanently delete them" and "Gmail then deletes it".
        let is_advice = verb.sentence > 0 && before.last().is_some_and(|word| word.text == "to");
        let has_other_subject = verb.sentence > 0
            && before.iter().any(|word| word.kind == Kind::Plain)
            && !before.iter().any(|word| word.is_any("it this"));
        (!is_advice && !has_other_subject).then_some(verb)
    })
}
