//! Every finding's `reproduce` command shows that finding again. `catalogue` does so for the testbed.

use serde_json::Value;

use crate::support::{RunOutput, TestDir};

/// Runs a `reproduce` command in a shell, and says what came of it if the finding did not show.
pub fn run_again(dir: &TestDir, finding: &Value, command: &str) -> Result<(), String> {
    let out = RunOutput::of(
        dir.shell(command)
            .env("MCP_HEADER_AUTHORIZATION", format!("Bearer {}", mcpassay_testbed::TOKEN)),
    );
    let heading =
        format!("{}[{}]", finding["severity"].as_str().unwrap(), finding["rule"].as_str().unwrap());
    let is_shown = out.stdout.contains(&heading) || out.stderr.contains(&heading);
    if is_shown && (finding["severity"] != "error" || [1, 3].contains(&out.code)) {
        Ok(())
    } else {
        Err(format!("{command}\ndoes not show {heading} {}\n{out}", finding["subject"]))
    }
}

#[test]
fn each_finding_of_the_demo_shows_again() {
    let dir = TestDir::new();
    let record = dir.run(&["demo", "--faulty", "--format", "json"]).expect(1, &[]).json();
    let findings = record["findings"].as_array().unwrap();
    assert!(findings.len() > 15);
    let mut seen = std::collections::HashSet::new();
    let problems: Vec<_> = (findings.iter())
        .filter(|finding| seen.insert((&finding["rule"], &finding["reproduce"])))
        .filter_map(|it| run_again(&dir, it, it["reproduce"].as_str().unwrap()).err())
        .collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
