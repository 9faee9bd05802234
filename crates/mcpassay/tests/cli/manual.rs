//! The generated pages of the manual. `UPDATE_GENERATED=1` rewrites them.

use std::fmt::Write;

use crate::support::repository;

struct Requirement {
    id: &'static str,
    level: &'static str,
    seen_by: &'static str,
    why_no_rule: &'static str,
}

impl Requirement {
    fn rules(&self) -> Vec<&'static str> {
        mcpassay_gates::rules()
            .into_iter()
            .filter(|rule| rule.requirements.contains(&self.id))
            .map(|rule| rule.id)
            .collect()
    }
}

fn requirements() -> Vec<Requirement> {
    let requirement = |line: &'static str| {
        let mut fields = line.split('\t');
        let mut next = || fields.next().unwrap_or_default();
        Requirement { id: next(), level: next(), seen_by: next(), why_no_rule: next() }
    };
    include_str!("requirements.tsv").lines().skip(1).map(requirement).collect()
}

/// Each kind of requirement, with how many have a rule, how many there are, and the share that we promise.
fn coverage() -> [(&'static str, usize, usize, usize); 3] {
    let count = |kind, promised, is_of_kind: fn(&Requirement) -> bool| {
        let all: Vec<_> = requirements().into_iter().filter(is_of_kind).collect();
        (
            kind,
            all.iter().filter(|requirement| !requirement.rules().is_empty()).count(),
            all.len(),
            promised,
        )
    };
    [
        count("MUST, seen passively or by a probe", 97, |each| {
            each.seen_by != "fixture" && each.level == "MUST"
        }),
        count("SHOULD, seen passively or by a probe", 90, |each| {
            each.seen_by != "fixture" && each.level == "SHOULD"
        }),
        count("Needing a fixture", 50, |each| each.seen_by == "fixture"),
    ]
}

pub fn assert_current(path: &str, page: &str) {
    let path = repository().join(path);
    if std::env::var("UPDATE_GENERATED").is_ok_and(|value| value == "1") {
        std::fs::write(&path, page).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|saved| saved == page),
        "{} is stale: test with UPDATE_GENERATED=1",
        path.display()
    );
}

#[test]
fn the_rule_reference_is_current() {
    let rules: Vec<_> = mcpassay_gates::rules().iter().map(|rule| rule.describe()).collect();
    assert_current("docs/rules.md", &mcpassay_report::rule_reference(&rules));
}

#[test]
fn the_map_of_requirements_is_current() {
    let mut page = "# Requirements and their rules\n\n\
        This page is generated. It lists what the MCP specification requires of a server, as far as that can be seen\n\
        from outside. The list and its levels are model-labelled from the specification. `mcpassay explain ID` shows the\n\
        rule for a requirement; [conformance.md](conformance.md) explains probes and fixtures.\n\n\
        | Requirements | With a rule | Share |\n|---|---|---|\n"
        .to_owned();
    for (kind, covered, all, _) in coverage() {
        writeln!(page, "| {kind} | {covered} of {all} | {}% |", covered * 100 / all).unwrap();
    }
    page += "\n| Requirement | Level | Seen by | Rule, or why there is none |\n|---|---|---|---|\n";
    for requirement in requirements() {
        let rules: Vec<_> = requirement.rules().iter().map(|id| format!("`{id}`")).collect();
        let Requirement { id, level, seen_by, why_no_rule } = requirement;
        writeln!(page, "| {id} | {level} | {seen_by} | {}{why_no_rule} |", rules.join(", "))
            .unwrap();
    }
    assert_current("docs/requirements.md", &page);
}

#[test]
fn each_requirement_has_a_rule_or_a_reason_and_enough_have_a_rule() {
    let requirements = requirements();
    let unclear: Vec<_> = requirements
        .iter()
        .filter(|each| each.rules().is_empty() == each.why_no_rule.is_empty())
        .map(|each| each.id)
        .collect();
    assert_eq!(
        unclear, [""; 0],
        "these need either a rule or a reason in requirements.tsv, and not both"
    );
    for id in mcpassay_gates::rules().iter().flat_map(|rule| rule.requirements) {
        assert!(
            requirements.iter().any(|requirement| requirement.id == *id),
            "a rule claims {id}, which is no requirement"
        );
    }
    for (kind, covered, all, promised) in coverage() {
        assert!(covered * 100 >= all * promised, "{kind}: {covered} of {all} is under {promised}%");
    }
}

#[test]
#[ignore = "needs ../shared/protocol; scripts/test runs it where that folder is expected"]
fn the_requirements_are_those_of_the_reference_table() {
    let table = std::fs::read_to_string(repository().join("../shared/protocol/requirements.tsv"))
        .expect("the table is in ../shared/protocol");
    let rows = table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    let theirs: Vec<_> = rows.map(|row| (row[0], row[1], row[7])).collect();
    assert_eq!(
        requirements().iter().map(|each| (each.id, each.level, each.seen_by)).collect::<Vec<_>>(),
        theirs
    );
}
