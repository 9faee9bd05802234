//! `--output` never replaces an input, and never keeps the report of an earlier run.

use mcpassay_report::Format;

use crate::support::{RunOutput, TestDir};

const DEMO: &str = "-- mcpassay demo serve";

fn run(dir: &TestDir, script: &str) -> RunOutput {
    RunOutput::of(&mut dir.shell(script))
}

fn read(dir: &TestDir, name: &str) -> String {
    std::fs::read_to_string(dir.path(name)).unwrap()
}

#[test]
fn a_command_that_stops_early_replaces_the_earlier_report_in_every_format() {
    let dir = TestDir::new();
    let flag = |format| format!("--output {format}=out/{format}");
    let outputs = Format::ALL.iter().map(flag).collect::<Vec<_>>().join(" ");
    run(&dir, &format!("mcpassay smoke {outputs} {DEMO}; cp -r out green")).expect(0, &[]);
    dir.write("bad.yaml", "steps: [{ cal: get }]");
    for (code, line) in [
        (2, format!("mcpassay smoke --no-such-flag {outputs}")),
        (2, format!("mcpassay smok {outputs}")),
        (2, format!("mcpassay check {outputs} --output nonsense")),
        (2, format!("mcpassay test bad.yaml {outputs} {DEMO}")),
        (2, format!("mcpassay diff absent.json {outputs} {DEMO}")),
        (2, format!("mcpassay report absent.json {outputs}")),
        (3, format!("TMPDIR=/absent mcpassay check {outputs} {DEMO}")),
    ] {
        run(&dir, &format!("cp green/* out; {line}")).expect(code, &[]);
        for format in Format::ALL {
            let report = read(&dir, &format!("out/{format}")).to_lowercase();
            let says_so = report.contains("could not test") || report.contains("not tested</text>");
            let is_new = report != read(&dir, &format!("green/{format}")).to_lowercase();
            assert!(
                is_new && (says_so || [Format::Json, Format::Sarif].contains(format)),
                "{line}: {report}"
            );
        }
        run(&dir, "mcpassay report out/json").expect(3, &["Could not test"]);
    }
    run(&dir, &format!("cp green/* out; mcpassay smoke {outputs} --help")).expect(0, &[]);
    assert_eq!(read(&dir, "out/json"), read(&dir, "green/json"));
}

#[test]
fn list_and_call_keep_no_earlier_result() {
    let dir = TestDir::new();
    for command in ["list", r#"call get_order --args '{"id": 412}'"#] {
        let line = format!("mcpassay {command} --output json=out.json");
        run(&dir, &format!("{line} {DEMO}")).expect(0, &[]);
        run(&dir, &format!("{line} -- false")).expect(3, &[]);
        assert_eq!(dir.path("out.json").exists(), command != "list");
    }
    run(&dir, "mcpassay report out.json").expect(3, &["exit code 3"]);
    // The list might have been a snapshot, so it was kept.
    run(&dir, "mcpassay lint --snapshot out.json.old").expect(0, &["5 tools"]);
}

#[test]
fn a_command_that_stops_early_leaves_inputs_and_other_files_alone() {
    let dir = TestDir::new();
    run(&dir, &format!("mcpassay smoke --output json=run.json {DEMO}")).expect(0, &[]);
    let record = read(dir.write("notes.md", "## Notes\n"), "run.json");
    for line in ["report run.json --output html=./run.json", "smoke --output markdown=notes.md"] {
        run(&dir, &format!("mcpassay {line} --no-such-flag")).expect(2, &["was not written"]);
    }
    run(&dir, "mcpassay smoke --output json=new.json").expect(2, &["no server"]);
    assert_eq!((read(&dir, "run.json"), &*read(&dir, "notes.md")), (record, "## Notes\n"));
    assert!(!dir.path("new.json").exists());
}

#[test]
fn an_output_that_is_an_input_is_rejected_however_it_is_spelled() {
    let dir = TestDir::new();
    dir.write("mcpassay.yaml", "servers: { own: { command: sh, args: [start] } }")
        .write("start", "exec mcpassay demo serve")
        .write("mcp-tests/a.yaml", "steps: [{ call: get_order, with: { id: 412 } }]")
        .write("mcpassay-accepted.yaml", include_str!("../stored/samples/mcpassay-accepted.yaml"))
        .write(
            "host.json",
            r#"{"mcpServers": {"a": {"command": "sh", "args": ["-c", ". ./start"]}}}"#,
        )
        .write("imported.py", "pass")
        .write("app/README.md", "# App");
    let prepare = "mcpassay snapshot --save snap.json; mcpassay smoke --output json=run.json
        ln -s snap.json soft; ln snap.json hard; ln -s . here";
    run(&dir, prepare).expect(0, &[]);
    for (command, output, input) in [
        ("diff snap.json", "snap.json", "snap.json"),
        ("diff snap.json", "soft", "snap.json"),
        ("diff snap.json", "hard", "snap.json"),
        ("diff soft", "here/new/../snap.json", "snap.json"),
        ("lint --snapshot snap.json", "$PWD/snap.json", "snap.json"),
        ("report run.json", "run.json", "run.json"),
        ("list", "mcpassay.yaml", "mcpassay.yaml"),
        ("check", "mcpassay-accepted.yaml", "mcpassay-accepted.yaml"),
        ("test", "mcp-tests/a.yaml", "mcp-tests/a.yaml"),
        ("smoke", "start", "start"),
        ("smoke", "imported.py", "imported.py"),
        ("smoke --from host.json", "host.json", "host.json"),
        ("smoke --from host.json", "start", "start"),
        ("audit app", "app/README.md", "app/README.md"),
    ] {
        let before = read(&dir, input);
        run(&dir, &format!("mcpassay {command} --output json={output}"))
            .expect(2, &["--output would replace it"]);
        assert_eq!(read(&dir, input), before, "{command}");
    }
    run(&dir, "mcpassay latency --save new.json --output json=here/new.json")
        .expect(2, &["would replace"]);
    run(&dir, "mcpassay smoke --output json=a --output junit=./a").expect(2, &["twice"]);
    run(&dir, "mcpassay audit app --sbom app/README.md").expect(2, &["not a bill of materials"]);
}

#[test]
fn an_earlier_report_in_a_folder_that_is_read_is_no_input() {
    let dir = TestDir::new();
    dir.write("mcp-tests/a.yaml", "steps: [{ call: get_order, with: { id: 412 } }]");
    for _ in 0..2 {
        run(&dir, &format!("mcpassay test --output json=mcp-tests/run.json {DEMO}")).expect(0, &[]);
        run(&dir, "mcpassay audit . --fail-on never --output markdown=audit.md").expect(0, &[]);
    }
}
