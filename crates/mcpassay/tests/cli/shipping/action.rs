//! The step of the GitHub Action that runs the check.

use crate::support::{RunOutput, TestDir, repository};

fn step(dir: &TestDir, args: &str) -> RunOutput {
    let mut command = dir.shell(repository().join("packaging/github/check").to_str().unwrap());
    command
        .env("MCPASSAY_ACTION_PROFILE", "dev")
        .env("MCPASSAY_ACTION_ARGS", args)
        .env("RUNNER_TEMP", dir.path(""));
    RunOutput::of(command.env("GITHUB_OUTPUT", "outputs").env("GITHUB_STEP_SUMMARY", "summary"))
}

#[test]
fn it_annotates_summarises_and_fails_as_the_check_does() {
    let dir = TestDir::new();
    step(&dir, "--env 'NOTE=two words $(touch expanded)' -- mcpassay demo serve --faulty")
        .expect(1, &["::error "]);
    let read = |name| std::fs::read_to_string(dir.path(name)).unwrap();
    assert!(read("summary").contains("tools-structured-conforms"));
    let outputs = read("outputs");
    let sarif = outputs.lines().find_map(|line| line.strip_prefix("sarif=")).unwrap();
    assert!(outputs.contains("exit-code=1") && read(sarif).contains("2.1.0"), "{outputs}");
    assert!(!dir.path("expanded").exists());
}

#[test]
fn a_run_that_tested_nothing_offers_no_sarif() {
    let dir = TestDir::new();
    step(&dir, "-- ./no-such-program").expect(3, &[]);
    assert!(!std::fs::read_to_string(dir.path("outputs")).unwrap().contains("sarif="));
}
