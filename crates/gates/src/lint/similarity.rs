//! Tools that a host or a model cannot tell apart, found without comparing every pair.

use std::collections::{BTreeSet, HashMap, HashSet};

use mcpassay_engine::prelude::*;
use mcpassay_engine::words::{Kind, Word};

use crate::shared::host_limits::tool::{Tool, arguments_of};

/// A tool is held word by word against this many earlier ones that take the same arguments.
const NEIGHBOURS: usize = 8;
/// These mean something wherever they stand. Other marks do only on their own, as in `a / b`.
const SYMBOLS: &str = "+#<>=%&|^~$€£¥°±×÷≠≤≥←→";
const MAX_SYMBOLS: usize = 200;

rules! {
    gate: LINT;
    NAMES_COLLIDE: "lint-names-collide", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool-names",
        expects: "Tool names differ by more than case and punctuation.",
        why: "Hosts replace the characters that a model API rejects, after which one tool hides the other. Models mix such names up too.",
        repair: "Rename one of the tools after what sets it apart.",
    }
    ALIKE: "lint-tools-alike", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#tool",
        expects: "A model can tell any two tools apart.",
        why: "Between tools that read the same, a model picks at random.",
        repair: "Say in each description when to use the other tool instead, or merge the two.",
    }
}

/// The later tool of a pair gets the finding.
fn pair<'a>(tool: &Tool<'a>, other: &Tool<'a>, pointer: &str, relation: &str) -> FindingDraft<'a> {
    let message = format!("{relation} {}", text::quote(other.name));
    tool.draft(pointer, message).entry(other.definition, pointer)
}

fn meanings(words: &[Word]) -> Vec<&str> {
    words.iter().filter(|word| word.kind != Kind::Article).map(Word::meaning).collect()
}

/// What the words leave out: each term with a symbol, such as `C++`, and each operator after its operand.
fn symbols(description: &str) -> Vec<&str> {
    let (mut found, mut last) = (Vec::new(), "");
    for token in description.split_whitespace() {
        let term = token.trim_matches(|c| ".,;:()'\"`".contains(c));
        let is_operator = !term.is_empty() && !term.contains(char::is_alphanumeric);
        found.extend(is_operator.then_some(last));
        found.extend((is_operator || term.contains(|c| SYMBOLS.contains(c))).then_some(term));
        last = term;
        if found.len() >= MAX_SYMBOLS {
            break;
        }
    }
    found
}

pub fn check(recorder: &CheckRecorder, tools: &[Tool], described: &[&Tool]) {
    let mut by_letters = HashMap::new();
    let mut colliding = HashSet::new();
    for tool in tools {
        let letters: String = tool.name_words.iter().map(|word| word.text.as_str()).collect();
        // `v1_10` is not `v11_0`.
        let numbers = tool.name_words.iter().filter(|word| word.text.starts_with(char::is_numeric));
        let numbers: Vec<_> = numbers.map(|word| word.text.as_str()).collect();
        let first: &Tool = by_letters.entry((letters, numbers)).or_insert(tool);
        if first.name != tool.name {
            colliding.insert(tool.name);
            let relation = "but for case and punctuation, the name is the same as";
            recorder.fail(&NAMES_COLLIDE, pair(tool, first, "/name", relation));
        }
    }
    // By name, so that a live server and its saved list give the same findings.
    let mut distinct: Vec<_> =
        described.iter().filter(|tool| !colliding.contains(tool.name)).collect();
    distinct.sort_by_key(|tool| tool.name);
    check_alike(recorder, distinct.into_iter().copied());
}

struct Profile<'t, 'a> {
    tool: &'t Tool<'a>,
    said: BTreeSet<&'t str>,
    symbols: Vec<&'a str>,
}

fn check_alike<'t, 'a: 't>(recorder: &CheckRecorder, tools: impl Iterator<Item = &'t Tool<'a>>) {
    let (mut by_description, mut by_name) = (HashMap::new(), HashMap::new());
    let mut by_arguments: HashMap<_, Vec<Profile>> = HashMap::new();
    for tool in tools {
        let arguments: BTreeSet<_> = arguments_of(tool.definition).map(|(name, _)| name).collect();
        let said = meanings(&tool.description_words);
        let symbols = symbols(tool.description);
        let profile =
            Profile { tool, said: said.iter().copied().collect(), symbols: symbols.clone() };
        let twin: &Tool = by_description.entry((said, symbols)).or_insert(tool);
        let namesake: &Tool =
            by_name.entry((meanings(&tool.name_words), arguments.clone())).or_insert(tool);
        let neighbours = by_arguments.entry(arguments).or_default();
        let mut nearest = neighbours.iter().rev().take(NEIGHBOURS);
        let draft = if twin.name != tool.name {
            Some(pair(tool, twin, "/description", "the description says the same as that of"))
        } else if namesake.name != tool.name {
            let relation = "the name means the same, and the arguments are the same, as those of";
            Some(pair(tool, namesake, "/name", relation).at_most(Severity::Note))
        } else {
            nearest.find(|other| is_near(&profile, other)).map(|other| {
                let relation =
                    "the arguments are the same, and the description nearly so, as those of";
                pair(tool, other.tool, "/description", relation).at_most(Severity::Note)
            })
        };
        draft.into_iter().for_each(|draft| recorder.fail(&ALIKE, draft));
        neighbours.push(profile);
    }
}

/// Tools from one template are distinct if the words that differ are those in which their names differ.
fn is_near(a: &Profile, b: &Profile) -> bool {
    let shared = a.said.intersection(&b.said).count();
    let differing = a.said.len() + b.said.len() - 2 * shared;
    let is_in_name = |tool: &Tool, said: &str| {
        let start = |word: &'_ str| word.chars().take(4).collect::<String>();
        tool.name_words.iter().any(|word| start(word.meaning()) == start(said))
    };
    (1..=3).contains(&differing)
        && differing * 4 <= shared
        && a.symbols == b.symbols
        && a.said.symmetric_difference(&b.said).all(|said| {
            !said.starts_with(char::is_numeric)
                && is_in_name(a.tool, said) == is_in_name(b.tool, said)
        })
}
