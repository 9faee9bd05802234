use insta::assert_snapshot;
use mcpassay_model::{FailOn, Finding, Outcome, RunRecord};
use mcpassay_report::{Format, Style, render};
use serde_json::Value;

use crate::records::{PLAIN, failing, interrupted, passing, unreachable};

fn sarif_run(record: &RunRecord) -> Value {
    let log: Value = serde_json::from_str(&render(record, Format::Sarif, PLAIN)).expect("JSON");
    log["runs"][0].clone()
}

#[test]
fn snapshots() {
    let mut short = failing();
    short.findings.drain(2..5);
    for format in [Format::Junit, Format::Sarif, Format::Markdown, Format::Github] {
        let record = if format == Format::Markdown { failing() } else { short.clone() };
        assert_snapshot!(format!("{format}_fail"), render(&record, format, PLAIN));
        assert_snapshot!(format!("{format}_could_not_test"), render(&unreachable(), format, PLAIN));
    }
}

#[test]
fn formats_go_by_their_names() {
    for format in Format::ALL {
        assert_eq!(format.to_string().parse(), Ok(*format));
    }
    assert!("xml".parse::<Format>().unwrap_err().contains("human, json, junit"));
}

#[test]
fn junit_is_red_exactly_when_the_exit_code_is_not_zero() {
    for base in [passing(), failing(), unreachable(), interrupted()] {
        for &outcome in Outcome::ALL {
            for &fail_on in FailOn::ALL {
                let record = RunRecord { outcome, fail_on, ..base.clone() };
                let xml = render(&record, Format::Junit, PLAIN);
                let is_red = xml.contains("<failure") || xml.contains("<error");
                assert_eq!(is_red, record.exit_code() != 0, "{xml}");
                assert!(record.findings.iter().all(|finding| xml.contains(&finding.subject)));
            }
        }
    }
}

#[test]
fn junit_keeps_a_finding_that_has_no_check() {
    let mut record = RunRecord { checks: Vec::new(), gates: Vec::new(), ..failing() };
    record.findings[0].revisions.clear();
    let xml = render(&record, Format::Junit, PLAIN);
    assert!(xml.contains("<failure message=\"tool get_order: /total is a string"), "{xml}");
}

#[test]
fn sarif_locations_are_relative_uris() {
    for (file, uri) in [
        (Some("src\\a b#é.js"), "src/a%20b%23%C3%A9.js"),
        (Some("/home/ada/server.py"), "server.py"),
        (Some("C:\\app\\server.py"), "server.py"),
        (Some("../server.py"), "server.py"),
        (Some("a:b"), "a%3Ab"),
        (Some(""), "mcpassay.yaml"),
        (None, "mcpassay.yaml"),
    ] {
        let mut record = failing();
        record.server.file = file.map(str::to_owned);
        let location = &sarif_run(&record)["results"][0]["locations"][0];
        assert_eq!(location["physicalLocation"]["artifactLocation"]["uri"], uri);
    }
}

#[test]
fn sarif_messages_hold_no_placeholder_or_link() {
    let mut record = RunRecord { interrupted: true, ..failing() };
    record.findings[0].message = r"{0} \[a](1)".to_owned();
    let run = sarif_run(&record);
    assert_eq!(run["results"][0]["message"]["text"], r"tool get_order: {{0}} \\\[a\](1)");
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn markdown_of_thousands_of_findings_fits_a_comment_and_says_what_it_left_out() {
    for (rules, verbose) in [(1, true), (5000, false)] {
        let mut record = failing();
        let first = record.findings[0].clone();
        let numbered =
            |number| Finding { rule: format!("rule-{}", number % rules), ..first.clone() };
        record.findings = (0..5000).map(numbered).collect();
        let page = render(&record, Format::Markdown, Style { verbose, ..PLAIN });
        assert!(page.len() < 65_536);
        let left_out = 5000 - page.matches("`tool get_order`: ").count();
        assert!(page.contains(&format!("length: 4,{} findings", left_out - 4000)));
        assert_eq!(page.matches("<details>").count(), page.matches("</details>").count());
        assert!(page.contains("not marked read-only"));
    }
}
