//! Every finding's `reproduce` command shows that finding again. `catalogue` does so for the testbed.

use serde_json::Value;

use crate::support::{Desk, Ran};

/// Runs a `reproduce` command in a shell, and says what came of it if the finding did not show.
pub fn run_again(desk: &Desk, finding: &Value, command: &str) -> Result<(), String> {
    let ran = Ran::of(
        desk.shell(command)
            .env("MCP_HEADER_AUTHORIZATION", format!("Bearer {}", mcpassay_testbed::TOKEN)),
    );
    let heading =
        format!("{}[{}]", finding["severity"].as_str().unwrap(), finding["rule"].as_str().unwrap());
    let is_shown = ran.stdout.contains(&heading) || ran.stderr.contains(&heading);
    if is_shown && (finding["severity"] != "error" || ran.code == 1) {
        Ok(())
    } else {
        Err(format!("{command}\ndoes not show {heading} {}\n{ran}", finding["subject"]))
    }
}

#[test]
fn each_finding_of_the_demo_shows_again() {
    let desk = Desk::new();
    let record = desk.run(&["demo", "--faulty", "--format", "json"]).expect(1, &[]).json();
    let findings = record["findings"].as_array().unwrap();
    assert!(findings.len() > 15);
    let mut seen = std::collections::HashSet::new();
    let problems: Vec<_> = (findings.iter())
        .filter(|finding| seen.insert((&finding["rule"], &finding["reproduce"])))
        .filter_map(|it| run_again(&desk, it, it["reproduce"].as_str().unwrap()).err())
        .collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
