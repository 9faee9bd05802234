//! Item 8: tests, and CI that runs them.

use mcpassay_source::testing::{Ci, ci, tests};

use super::prelude::*;

rules! {
    gate: AUDIT;
    EXIST: "audit-tests-exist", Warning, ALL, ANY => {
        source: "https://github.com/ossf/scorecard/blob/main/docs/checks.md#ci-tests",
        expects: "The server has tests.",
        why: "Otherwise its users are the first to try each change.",
        repair: "Test each tool against a mock upstream, with its errors and empty results. `mcpassay generate` makes a start.",
    }
    IN_CI: "audit-tests-run-in-ci", Warning, ALL, ANY => {
        source: "https://github.com/ossf/scorecard/blob/main/docs/checks.md#ci-tests",
        expects: "CI runs the tests.",
        why: "Tests that nobody has to run soon stop passing.",
        repair: "Add a CI job that runs the tests at every commit.",
    }
    COVERAGE: "audit-scenarios-cover-tools", Warning, ALL, ANY => {
        source: "https://github.com/ossf/scorecard/blob/main/docs/checks.md#ci-tests",
        expects: "A project that has scenarios calls every tool in them. If it has other tests too, a person is asked.",
        why: "A tool that no scenario calls can break unseen.",
        repair: "Add a scenario for each tool that is named.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let mut parts = match facts.source {
        Some(source) if source.tree.is_published => all_untested(&[&EXIST, &IN_CI], ONLY_PUBLISHED),
        Some(source) => in_source(source),
        None => all_untested(&[&EXIST, &IN_CI], NO_SOURCE),
    };
    parts.push(match (&facts.settings.scenarios, facts.live) {
        (Some(_), Ok(live)) if live.tools.is_empty() => {
            Part::untested(&COVERAGE, "the server lists no tools").optional()
        }
        (Some((scenarios, called)), Ok(live)) => {
            let tools: Vec<_> =
                live.tools.iter().filter_map(|tool| tool["name"].as_str()).collect();
            let left: Vec<_> =
                tools.iter().filter(|name| !called.iter().any(|it| it == **name)).collect();
            let seen = format!(
                "{} of {} covered by {}",
                tools.len() - left.len(),
                text::count(tools.len(), "tool"),
                text::count(*scenarios, "scenario")
            );
            match left.is_empty() {
                true => Part::pass(&COVERAGE, seen),
                false => Part::fail_or_ask(
                    &COVERAGE,
                    facts.source.is_some_and(has_only_scenarios),
                    format!("{seen}; none calls {}", listed(left)),
                    "Do other tests cover that?",
                )
                .shown(facts.source.map(Source::searched)),
            }
        }
        (Some(_), Err(why)) => Part::untested(&COVERAGE, why).optional(),
        (None, _) => Part::untested(
            &COVERAGE,
            "scenario coverage needs --config, and scenarios under mcp-tests/",
        )
        .optional(),
    });
    parts
}

/// A published package, or one folder of a monorepo, may have its tests elsewhere.
fn has_only_scenarios(source: &Source) -> bool {
    let tree = &source.tree;
    !tree.is_published
        && tree.above.is_empty()
        && tests(tree, "").iter().all(|it| it.file.contains("mcp-tests/"))
}

fn in_source(source: &Source) -> Vec<Part> {
    let mut found = tests(&source.tree, source.home());
    if found.is_empty() {
        // A monorepo may keep all its tests in one folder at the top.
        found = tests(&source.tree, "");
        found.retain(|it| it.file.starts_with("test") || it.file.starts_with("mcp-tests/"));
    }
    let exist = match found.len() {
        0 => Part::fail(&EXIST, "no test was found").shown([source.searched()]),
        number => Part::pass(&EXIST, format!("tests are in {}", text::count(number, "file")))
            .at_each(found.iter().take(3)),
    };
    let in_ci = match ci(&source.tree) {
        Ci::RunsTests(place) => Part::pass(&IN_CI, "CI runs tests").at(&place),
        Ci::Unclear(place) => Part::ask(
            &IN_CI,
            "CI hands its work to a script",
            "Does that run the tests at every commit?",
        )
        .at(&place),
        Ci::RunsNoTests(place) => Part::fail(&IN_CI, "no step of CI runs the tests").at(&place),
        Ci::None => Part::fail(&IN_CI, "no CI configuration was found").shown([source.searched()]),
    };
    vec![exist, in_ci]
}
