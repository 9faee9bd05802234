//! Trials, rates, and the comparison with an earlier run.

use serde_json::json;

use super::*;

const CASE: &str = "cases: [{ name: greets, prompt: Hello, expect: { answer: good } }]";

/// A model that passes so many trials in every ten.
fn eval_project(passes: usize) -> EvalProject {
    let replies: Vec<_> = (0..10).map(|n| say(if n < passes { "good" } else { "bad" })).collect();
    EvalProject::new(CASE, json!([{"replies": replies}]))
}

fn is_near(value: &Value, expected: f64) -> bool {
    (value.as_f64().unwrap() - expected).abs() < 5e-4
}

#[test]
fn a_rate_comes_with_its_interval_and_pass_k() {
    let eval_project = eval_project(8);
    let out = eval_project.eval("--trials 10");
    out.expect(1, &["8/10 (49%-94%), pass^3 47%"]);
    let case = &details(&out)["cases"][0];
    assert_eq!((&case["trials"], &case["passed"]), (&json!(10), &json!(8)));
    assert!(is_near(&case["interval"][0], 0.4902) && is_near(&case["interval"][1], 0.9433));
    assert!(is_near(&case["pass_k"][1], 28.0 / 45.0) && case["pass_k"][8] == 0.0);
    eval_project.eval("--trials 10 --min-pass-rate 0.8").expect(0, &[]);
    eval_project.eval("--trials 10 --min-pass-rate 81%").expect(1, &["which is under 81%"]);
}

#[test]
fn only_a_significant_drop_is_flagged() {
    let earlier = eval_project(10).eval("--trials 10").record.to_string();
    let against = |passes| {
        let eval_project = eval_project(passes);
        eval_project.dir.write("earlier.json", &earlier);
        eval_project.eval("--trials 10 --min-pass-rate 0 --against earlier.json")
    };
    let out = against(7);
    out.expect(0, &["was 10/10 (within chance)"]);
    // Fisher's exact test gives 2/19 and 21/1292.
    assert!(is_near(&details(&out)["cases"][0]["baseline"]["p_value"], 0.1053));
    let out = against(5);
    out.expect(1, &["a significant drop from 10 of 10 (p = 0.0163)"]);
    assert_eq!(out.rules("error"), ["eval-no-regression"]);
}

#[test]
fn trials_that_a_provider_lost_count_in_no_rate() {
    let lost = json!({"status": 400, "body": {"error": {"message": "too long"}}});
    let eval_project = EvalProject::new(CASE, json!([{"replies": [say("bad"), lost]}]));
    let out = eval_project.eval("--trials 2 --min-pass-rate 0.5");
    assert_eq!(out.expect(3, &["0/1, 1 not tested"]).findings().count(), 0);
}

#[test]
#[cfg(unix)]
fn trials_run_side_by_side_within_the_limit() {
    let eval_project = EvalProject::scripted(CASE, &["hang".into()]);
    let mut run =
        eval_project.dir.command(&["eval", "--trials", "9", "--jobs", "3", "--format", "json"]);
    let run = run.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(90);
    while eval_project.read("requests.jsonl").matches('\n').count() < 3 {
        assert!(std::time::Instant::now() < deadline, "three trials never ran at once");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let interrupt = nix::sys::signal::Signal::SIGINT;
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(run.id() as i32), interrupt).unwrap();
    let mut out = RunOutput::from(run.wait_with_output().unwrap());
    out.record = out.json();
    assert_eq!((out.code, eval_project.requests().len()), (130, 3));
    assert_eq!(details(&out)["cases"][0]["untested"], 9, "{out}");
}
