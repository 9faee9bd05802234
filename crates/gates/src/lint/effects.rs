//! Whether a tool is open about what it changes.

use super::Tool;
use super::words::{Kind, Word, is_english};
use crate::prelude::*;

/// A tool that "removes" or "creates" one of these may only be computing a value.
const VALUES: &str = "text string duplicates whitespace accents html uuid hash password random";
const DENIALS: &str = "not no never nothing without would preview dry simulates";

rules! {
    gate: Lint;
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

pub fn judge(sheet: &Sheet, tool: &Tool) {
    let hint = |name: &str| tool.definition["annotations"][name].as_bool();
    let (named, described) = (change_in_name(tool), change_in_description(tool));
    let evidence = |word: &Word| {
        let place =
            if named.is_some_and(|it| std::ptr::eq(it, word)) { "name" } else { "description" };
        format!("the {place} says {}", text::quote(&word.text))
    };
    let contradiction = |hint: &str, claim: &str, against: String| {
        tool.fault(&format!("/annotations/{hint}"), format!("{hint} is {claim}, but {against}"))
    };
    let changes = named.or(described);
    let destroys = named.into_iter().chain(described).find(|word| word.kind == Kind::Destroy);
    let prose = &tool.description_words;
    let is_explained = prose.iter().any(|word| word.is_any(DENIALS));
    let reads = tool.name_words.first().filter(|word| word.reads());

    let fault = match (hint("readOnlyHint"), hint("destructiveHint")) {
        (Some(true), destructive) => match changes {
            Some(word) => {
                // Charts, links and summaries are "created" without a trace.
                let is_doubtful = is_explained || word.kind == Kind::Create && named.is_none();
                Some(
                    contradiction("readOnlyHint", "true", evidence(word))
                        .milder_if(is_doubtful, Severity::Note),
                )
            }
            None => (destructive == Some(true))
                .then(|| contradiction("readOnlyHint", "true", "so is destructiveHint".to_owned())),
        },
        (_, Some(false)) if destroys.is_some() => destroys.map(|word| {
            contradiction("destructiveHint", "false", evidence(word))
                .milder_if(is_explained, Severity::Note)
        }),
        (None, None) => return sheet.fail(&UNSTATED, unstated(tool, named, described, reads)),
        (_, Some(true)) => reads.filter(|_| is_silent(tool)).map(|word| {
            let against = format!(
                "the name says {} and the description tells of no change",
                text::quote(&word.text)
            );
            contradiction("destructiveHint", "true", against)
        }),
        _ => None,
    };
    fault.into_iter().for_each(|fault| sheet.fail(&CONTRADICTED, fault));
}

fn unstated<'a>(
    tool: &Tool<'a>,
    named: Option<&Word>,
    described: Option<&Word>,
    reads: Option<&Word>,
) -> Fault<'a> {
    let quote = |word: &Word| text::quote(&word.text);
    match (named, described.zip(reads)) {
        (Some(word), _) if is_silent(tool) => tool.fault(
            "/name",
            format!(
                "the name says {}, but neither annotations nor the description tell of a change",
                quote(word)
            ),
        ),
        (_, Some((change, read))) if change.kind != Kind::Create => tool.fault(
            "/description",
            format!(
                "the name says {} and the description {}, and no annotation settles it",
                quote(read),
                quote(change)
            ),
        ),
        _ => tool
            .fault("", "no annotation says whether the tool changes anything")
            .milder(Severity::Note),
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

/// The verb comes first, or after a prefix as in `slack_send_message`, or last as in `user_delete`.
fn change_in_name<'t>(tool: &'t Tool) -> Option<&'t Word> {
    let name = &tool.name_words;
    if name.iter().any(|word| word.is_any(VALUES)) {
        return None;
    }
    // A plural is a noun, as in `recent_updates`.
    let (at, verb) =
        name.iter().enumerate().find(|(_, word)| word.changes() && !word.text.ends_with('s'))?;
    let opens_with_change = tool.description_words.first().is_some_and(Word::changes);
    let reads =
        name.iter().any(Word::reads) || tool.description_words.first().is_some_and(Word::reads);
    let is_verb = match at {
        _ if name[..at].iter().any(Word::reads) => false,
        _ if opens_with_change => true,
        0 => verb.kind == Kind::Destroy || !reads && verb.text != "set",
        _ => verb.kind == Kind::Destroy && !reads,
    };
    is_verb.then_some(verb)
}

/// The opening verb, or one that is joined on, as in "and deletes it".
fn change_in_description<'t>(tool: &'t Tool) -> Option<&'t Word> {
    let prose = &tool.description_words;
    if prose.iter().take(6).any(|word| word.is_any(VALUES)) {
        return None;
    }
    let is_noun = prose.get(1).is_some_and(|word| word.is_any("of operations status history"));
    let opening = prose.first().filter(|word| word.changes() && !is_noun);
    let is_joined_on = |pair: &&[Word]| {
        pair[0].is_any("and also then permanently")
            && pair[1].is_any("deletes erases overwrites purges wipes")
            || pair[0].is_any("also then permanently")
                && pair[1].changes()
                && pair[1].text.ends_with('s')
            || pair[0].text == "permanently" && pair[1].changes()
    };
    // Later sentences are often about other tools.
    let first_sentences = prose.windows(2).take(30);
    opening.or_else(|| first_sentences.filter(is_joined_on).map(|pair| &pair[1]).next())
}
