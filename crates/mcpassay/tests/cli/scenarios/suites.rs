//! Many files: choosing among them, jobs, coverage, reports, mocks and `--watch`.

use serde_json::json;

use super::{FILE, details, journalled, outcomes, test};
use crate::support::{Journal, TestDir, TestServer};

fn testbed() -> TestServer {
    TestServer::testbed::<&str>(&[])
}

fn suite() -> TestDir {
    let dir = TestDir::new();
    dir.write("mcp-tests/a.yaml", "name: Daily report\ntags: [smoke]\nsteps: [{ call: report }]");
    dir.write(
        "mcp-tests/b.yaml",
        "name: labels <&>\ntags: [printer, slow]\nsteps: [{ call: fail }]",
    );
    dir.write("mcp-tests/c.yaml", "name: later\nskip: not built yet\nsteps: [{ call: media }]");
    dir
}

#[test]
fn scenarios_are_chosen_by_path_name_and_tag() {
    let dir = suite();
    let server = TestServer::testbed(&["--transport", "http"]);
    for (args, expected) in [
        (
            &["mcp-tests/b.yaml", "mcp-tests/a.yaml", "./mcp-tests/a.yaml"][..],
            &["labels <&>", "Daily report"][..],
        ),
        (&["--filter", "daily"], &["Daily report"]),
        (&["--filter", "l*s <&>"], &["labels <&>"]),
        (&["--filter", "smoke"], &["Daily report"]),
        (&["--filter", "^Daily report$"], &["Daily report"]),
        (&["--tag", "smoke", "--tag", "slow"], &["Daily report", "labels <&>"]),
        (&["--skip-tag", "slow"], &["Daily report", "later"]),
    ] {
        let out = dir.on(&server, &[&["test"], args].concat());
        assert_eq!(outcomes(&out).iter().map(|(name, _)| *name).collect::<Vec<_>>(), expected);
    }
    dir.run(&["test", &server.target[0], "mcp-tests/a.yaml"]).expect(0, &["1 passed"]);
    dir.explore(&server, &["test", "mcp-tests/a.yml"])
        .expect(2, &["did you mean mcp-tests/a.yaml?"]);
}

#[test]
fn running_nothing_is_never_a_pass() {
    let dir = suite();
    for (args, words) in [
        (&["--filter", "daily", "--filter", "latr x"][..], "matches no scenario"),
        (&["--filter", "^Daily$"], "matches no scenario"),
        (&["--tag", "smok"], "did you mean \"smoke\"?"),
        (&["--skip-tag", "printr"], "did you mean \"printer\"?"),
        (&["--tag", "slow", "--skip-tag", "printer"], "leave no scenario"),
        (&["mcp-tests/c.yaml"], "every scenario was skipped"),
        (&["--no-calls"], "--no-calls was given"),
    ] {
        let out = dir.on(&journalled(&dir, &[]), &[&["test"], args].concat());
        assert_eq!(out.expect(3, &[words]).record["outcome"], "error");
    }
    assert!(Journal::on(&dir).called_tools().is_empty());
    TestDir::new().on(&testbed(), &["test"]).expect(3, &["no scenarios in mcp-tests"]);
}

#[test]
fn a_denied_tool_is_not_called_however_a_step_names_it() {
    let dir = TestDir::new();
    let scenario = "
scenarios:
  - { name: plain, steps: [{ call: delete_all }] }
  - { name: raw, steps: [{ request: tools/call, with: { name: delete_all } }] }
  - { name: cleanup, steps: [{ call: report }], cleanup: [{ call: delete_all }] }
  - name: saved
    steps: [{ call: echo, with: { text: delete_all }, save: { tool: $.text } }, { call: '${tool}' }]
";
    let out =
        dir.write(FILE, scenario).on(&journalled(&dir, &[]), &["test", "--deny-tool", "delete_*"]);
    let verdicts: Vec<_> = outcomes(&out).iter().map(|(_, outcome)| *outcome).collect();
    assert_eq!(verdicts, ["skipped", "skipped", "skipped", "fail"]);
    assert_eq!(Journal::on(&dir).called_tools(), ["echo"]);
}

#[test]
fn jobs_run_files_at_once_and_a_serial_file_alone() {
    let dir = TestDir::new();
    let running = |count| {
        format!(
            "{{ read: 'testbed://slow-calls', retry: {{ within: 30s, every: 20ms }}, expect: {{ $.json.running: {count} }} }}"
        )
    };
    dir.write(
        "mcp-tests/a.yaml",
        "serial: true\nsteps: [{ read: 'testbed://slow-calls', expect: { $.json.finished: 1 } }]",
    );
    dir.write("mcp-tests/b.yaml", format!("steps: [{}]", running(1)));
    dir.write("mcp-tests/c.yaml", "steps: [{ call: slow, with: { ms: 5000 } }]");
    let out = dir.on(&TestServer::testbed(&["--transport", "http"]), &["test", "--jobs", "3"]);
    assert_eq!(outcomes(&out), [("a", "pass"), ("b", "pass"), ("c", "pass")], "{out}");
}

#[test]
fn each_file_has_a_stdio_server_of_its_own() {
    let dir = TestDir::new();
    let first_change = "steps: [{ call: change, expect: { $.text: { contains: 1 times } } }]";
    dir.write("mcp-tests/other.yaml", first_change);
    test(&dir, first_change, &[]).expect(0, &["2 passed"]);
}

#[test]
fn coverage_names_what_no_scenario_uses() {
    let dir = TestDir::new();
    let scenario = "
steps:
  - { call: get_order, with: { id: 412 }, save: { id: $.json.id } }
  - { call: create_order, skip: it changes things }
  - { read: 'orders://order/${id}' }
  - { prompt: review_orders, with: { customer: ada } }
";
    let demo = TestServer::stdio([crate::support::MCPASSAY, "demo", "serve"]);
    let out = dir.write(FILE, scenario).on(&demo, &["test", "--min-coverage", "37.5"]);
    out.expect(0, &["Coverage 37.5%", "it changes things"]);
    let coverage = &details(&out)["coverage"];
    assert_eq!(
        coverage["resources"],
        json!({"covered": 1, "total": 2, "uncovered": ["orders://refund-policy"]})
    );
    assert_eq!(coverage["tools"]["uncovered"].as_array().unwrap().len(), 4);
    assert_eq!(out.outcomes("scenario-coverage"), ["pass"]);

    let out = dir.on(&demo, &["test", "--min-coverage", "38"]);
    out.expect(1, &["error[scenario-coverage]", "tool create_order"]);
    dir.explore(&demo, &["test", "--min-coverage", "0.8"]).expect(2, &["write 80"]);
    dir.write("mcpassay.yaml", "scenarios: { min_coverage: 50 }");
    dir.on(&demo, &["test"]).expect(1, &["below the 50%"]);
    dir.on(&demo, &["test", FILE]).expect(0, &[]);
}

#[test]
fn scenarios_join_check_once_and_each_is_a_junit_case() {
    let dir = suite();
    let args = [
        "check",
        "--only",
        "scenario-*",
        "--output",
        "junit=report.xml",
        "--output",
        "markdown=report.md",
    ];
    let out = dir.on(&journalled(&dir, &[]), &args);
    out.expect(1, &["not built yet"]);
    assert_eq!(
        outcomes(&out),
        [("Daily report", "pass"), ("labels <&>", "fail"), ("later", "skipped")]
    );
    assert_eq!(Journal::on(&dir).called_tools().iter().filter(|tool| *tool == "fail").count(), 1);

    let xml = std::fs::read_to_string(dir.path("report.xml")).unwrap();
    let case = |name: &str| {
        let named = |case: &&str| case.starts_with(&format!(" name=\"{name}\""));
        xml.split("<testcase").find(named).unwrap_or_else(|| panic!("{xml}"))
    };
    assert!(case("Daily report").contains("file=\"mcp-tests/a.yaml\""), "{xml}");
    assert!(
        case("labels &lt;&amp;&gt;").contains("out of paper") && case("later").contains("<skipped")
    );
    assert_eq!(xml.matches("<failure").count(), 1, "{xml}");
    assert!(std::fs::read_to_string(dir.path("report.md")).unwrap().contains("Scenario coverage"));

    let without = TestDir::new().on(&testbed(), &["check", "--only", "smoke-*"]);
    assert!(
        without.record["gates"].as_array().unwrap().iter().all(|gate| gate["name"] != "scenarios")
    );
}

#[cfg(unix)]
#[test]
fn watch_runs_again_after_a_change_and_outlives_a_bad_file() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let dir = TestDir::new();
    dir.write(FILE, "steps: [{ call: report }]");
    let mut command = dir.command(&["test", "--watch"]);
    command.args(&journalled(&dir, &[]).target).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut await_line = |words| assert!(lines.any(|line| line.contains(words)), "{words}");
    await_line("Watching");
    dir.write(FILE, "stepz: []");
    await_line("did you mean \"steps\"?");
    await_line("Watching");
    dir.write(FILE, "steps: [{ call: media }]");
    await_line("Watching");
    let pid = nix::unistd::Pid::from_raw(child.id() as i32);
    nix::sys::signal::kill(pid, nix::sys::signal::Signal::SIGINT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(Journal::on(&dir).called_tools(), ["report", "media"]);
}
