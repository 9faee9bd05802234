//! `--save-replies` and `--replay`.

use serde_json::json;

use super::*;
use crate::support::repository;

#[test]
fn replies_are_stored_masked_and_replayed_with_no_provider() {
    let cases = format!("{REFUND}    judge: It is done.\n");
    let verdict = say(json!({"reasons": "It is.", "verdict": "pass"}));
    let script =
        json!([{"when": "The rubric", "turns": [verdict]}, {"turns": [refund(), say(KEY)]}]);
    let eval_project = EvalProject::new(&cases, script);
    eval_project
        .eval(&format!("{} --trials 2 --save-replies replies.json", each_provider()))
        .expect(0, &[]);
    let (saved, requests) = (eval_project.read("replies.json"), eval_project.requests().len());
    assert!(saved.contains("***") && !saved.contains(KEY));
    eval_project.dir.run(&["eval", "--save-replies", "replies.json"]).expect(2, &["--force"]);

    std::fs::remove_file(eval_project.dir.path("mcpassay.yaml")).unwrap();
    let replay = |flags| {
        eval_project.eval(&format!("--replay replies.json {flags} -- {MCPASSAY} demo serve"))
    };
    let out = replay("--fail-on warning");
    out.expect(0, &["8 of 8 trials passed, in a replay"]);
    assert_eq!(out.outcomes("eval-replay-current"), ["pass"]);
    assert_eq!(details(&out)["models"][0]["cost"], Value::Null);
    assert_eq!(passes(&replay("--model gemini --trials 1")), json!([1]));
    // The server is live, so the same replies can now fail.
    eval_project
        .dir
        .write("mcp-evals/cases.yaml", cases.replace("status: refunded", "status: paid"));
    replay("").expect(1, &["verify failed"]);
    eval_project.dir.write("mcp-evals/cases.yaml", cases.replace("Create a", "Make a"));
    replay("").expect(3, &["is stale: its prompt"]);
    assert_eq!(eval_project.requests().len(), requests);
}

#[test]
fn a_changed_definition_makes_a_recording_stale() {
    let cases = "cases: [{ prompt: Go, expect: { calls: [same] } }]";
    let eval_project = EvalProject::scripted(cases, &[call("same", json!({})), say("Done.")]);
    let mut tools = ["same", "reworded", "reshaped", "dropped"].map(reader);
    eval_project
        .can(json!(tools), json!({}))
        .eval("--server canned --save-replies r.json")
        .expect(0, &[]);
    tools[0]["inputSchema"] = json!({"properties": {}, "type": "object"});
    tools[1]["description"] = "Reads well.".into();
    tools[2]["inputSchema"]["properties"]["id"] = json!({"type": "string"});
    tools[3] = reader("added");
    let out = eval_project.can(json!(tools), json!({})).eval("--server canned --replay r.json");
    out.expect(
        0,
        &[
            "the recording is stale: the description of reworded has changed",
            "the input schema of reshaped has changed",
            "dropped is no longer offered",
            "added has been added",
        ],
    );
    assert_eq!(out.findings().filter(|it| it["rule"] == "eval-replay-current").count(), 4);
}

#[test]
fn a_secret_in_a_tools_result_reaches_no_provider() {
    let eval_project = EvalProject::scripted(
        "cases: [{ prompt: Go, expect: { calls: [leak] } }]",
        &[call("leak", json!({})), say("Ok.")],
    );
    eval_project.can(
        json!([reader("leak")]),
        json!({"leak": {"content": [{"type": "text", "text": "it is hunter2hunter2"}]}}),
    );
    eval_project
        .eval("--server canned --env DB_PASSWORD=hunter2hunter2")
        .expect(1, &["security-secret-leak"]);
    assert!(eval_project.read("requests.jsonl").contains("it is ***"));
}

#[test]
fn a_replayed_call_sends_the_secret_that_the_recording_does_not_hold() {
    let cases = "cases: [{ prompt: Go, expect: { calls: [{ tool: same, with: { it: '${DB_PASSWORD}' } }] } }]";
    let eval_project =
        EvalProject::scripted(cases, &[call("same", json!({"it": "hunter2hunter2"})), say("Ok.")]);
    eval_project.can(json!([reader("same")]), json!({}));
    for flag in ["--save-replies", "--replay"] {
        let mut eval = eval_project.dir.command(&["eval", "--server", "canned", flag, "r.json"]);
        crate::support::RunOutput::of(eval.env("DB_PASSWORD", "hunter2hunter2")).expect(0, &[]);
    }
    assert!(!eval_project.read("r.json").contains("hunter2"));
}

/// `scripts/eval-real-model` made this recording. If it is stale, run that again.
#[test]
fn the_run_of_a_real_model_replays_with_the_same_results() {
    let folder = repository().join("crates/mcpassay/src/commands/eval/demo");
    let [cases, replies] =
        ["cases.yaml", "replies.json"].map(|it| folder.join(it).display().to_string());
    let demo = TestServer::stdio([MCPASSAY, "demo", "serve"]);
    let out = TestDir::new().on(&demo, &["eval", &cases, "--replay", &replies]);
    assert_eq!(out.outcomes("eval-replay-current"), ["pass"], "{out}");
    assert_eq!(passes(&out), json!([1, 0, 0, 1]), "{out}");
}
