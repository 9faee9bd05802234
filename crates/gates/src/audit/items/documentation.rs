//! Item 14: whether a newcomer can install, configure and debug the server.

use mcpassay_source::code::settings::variables;
use mcpassay_source::docs::{CONFIGURATION, Docs, INSTALL, LIMITS, TROUBLESHOOTING};
use mcpassay_source::package::items;

use super::prelude::*;

const ELSEWHERE: &str = "Does the manual that the README links to cover that?";

rules! {
    gate: AUDIT;
    COMPLETE: "audit-docs-complete", Warning, ALL, ANY => {
        source: "https://opensource.guide/starting-a-project/#writing-a-readme",
        expects: "The docs have install steps, a configuration reference, limits and troubleshooting.",
        why: "Whoever deploys the server must otherwise read its code, and at a bad moment.",
        repair: "Add the missing sections to the README.",
    }
    TOOLS: "audit-docs-cover-tools", Warning, ALL, ANY => {
        source: "https://opensource.guide/starting-a-project/#writing-a-readme",
        expects: "The docs name each tool that the running server lists.",
        why: "A reviewer approves the tools that the docs describe.",
        repair: "Describe each tool, with its inputs, its result and its errors.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let Some(source) = facts.source else { return all_untested(RULES, NO_SOURCE) };
    if let Some(reason) = source.ambiguity() {
        return all_untested(RULES, &reason);
    }
    let docs = source.docs();
    let Some(readme) = docs.readme else {
        return match source.tree.is_published {
            true => all_untested(RULES, ONLY_PUBLISHED),
            false => vec![Part::fail(&COMPLETE, "there is no README").shown([source.searched()])],
        };
    };
    let elsewhere = docs.kept_elsewhere();
    let lack = |rule, seen| {
        Part::fail_or_ask(rule, elsewhere.is_none(), seen, ELSEWHERE)
            .at(elsewhere.as_ref().unwrap_or(&readme.whole()))
    };
    let topics = [
        ("install steps", &INSTALL),
        ("configuration reference", &CONFIGURATION),
        ("limits", &LIMITS),
        ("troubleshooting", &TROUBLESHOOTING),
    ];
    let found = topics.map(|(topic, pattern)| (topic, docs.find(pattern)));
    let is_excused =
        |topic: &str| topic.starts_with("config") && are_variables_named(source, &docs);
    let lacking: Vec<_> = found
        .iter()
        .filter(|(topic, place)| place.is_none() && !is_excused(topic))
        .map(|it| it.0)
        .collect();
    let complete = match lacking.is_empty() {
        true => Part::pass(
            &COMPLETE,
            "the docs cover installing, configuring, limits and troubleshooting",
        )
        .at_each(found.iter().flat_map(|it| &it.1)),
        false => lack(&COMPLETE, format!("the docs have no {}", lacking.join(", no "))),
    };

    let declared = source.subject.bundle().into_iter().flat_map(|it| items(&it.json["tools"]));
    let tools: Vec<_> =
        facts.live.map_or_else(|_| declared.collect(), |live| live.tools.iter().collect());
    let left = docs.lacking(tools.iter().filter_map(|tool| tool["name"].as_str()), false);
    let covered = match facts.live {
        _ if !left.is_empty() => lack(
            &TOOLS,
            format!("the docs do not name {}: {}", text::count(left.len(), "tool"), listed(&left)),
        ),
        Err(why) => Part::untested(&TOOLS, why).optional(),
        Ok(_) if tools.is_empty() => Part::untested(&TOOLS, "the server lists no tools").optional(),
        Ok(_) => Part::pass(&TOOLS, format!("the docs name every tool, {} in all", tools.len()))
            .at(&readme.whole()),
    };
    vec![complete, covered]
}

/// Docs that name every variable are a reference, under whatever heading.
fn are_variables_named(source: &Source, docs: &Docs) -> bool {
    docs.lacking(variables(&source.code()).iter().map(|it| it.value.as_str()), false).is_empty()
}
