//! Saying what to fix: the diagnosis, `--suggest` and `generate --evals`.

use serde_json::json;

use super::*;

#[test]
fn the_report_says_what_was_chosen_and_which_arguments_were_invalid() {
    let script = json!([
        {"when": "input_schema", "turns": [call("delete_order", json!({"id": 412})), say("Done.")]},
        {"turns": [call("create_refund", json!({"order_id": "412"})), refund(), say("Done.")]},
    ]);
    let eval_project = EvalProject::new(REFUND, script);
    let out =
        eval_project.eval("--model openai --model anthropic --trials 2 --output markdown=run.md");
    out.expect(
        1,
        &[
            "openai anthropic refund ✓ 2/2",
            "delete_order in place of create_refund (anthropic, 2 times)",
            "create_refund: /order_id is a string",
            "call: delete_order {\"id\":412}",
        ],
    );
    assert!(eval_project.read("run.md").contains("| refund | ✅ `2/2`"));
    eval_project.dir.write("run.json", out.record.to_string());
    eval_project
        .dir
        .run(&["report", "run.json", "-v"])
        .expect(1, &["user Create a refund", "invalid /order_id"]);
}

#[test]
fn suggested_descriptions_are_tried_and_change_no_verdict() {
    let proposal = json!({"descriptions": [
        {"tool": "create_refund", "description": "Gives money back."},
        {"tool": "find_orders", "description": "Had no part in it."},
    ]});
    let script = json!([
        {"when": "failed_tests", "turns": [say(proposal)]},
        {"when": "Gives money back.", "turns": [refund(), say("Done.")]},
        {"turns": [call("get_order", json!({"id": 412})), say("Done.")]},
    ]);
    let out = EvalProject::new(REFUND, script).eval("--suggest --trials 2");
    out.expect(
        1,
        &["try: Gives money back.", "0/2 (0%) before, 2/2 (100%) after", "model-written"],
    );
    assert_eq!(
        column(&details(&out)["suggestions"]["descriptions"], "tool"),
        json!(["create_refund"])
    );
    assert_eq!(passes(&out), json!([0]));
}

#[test]
fn drafted_cases_are_marked_and_run_and_permit_nothing_by_themselves() {
    let draft = |tool, prompt, arguments: Value| json!({"name": "a: case", "prompt": prompt, "tool": tool, "arguments": arguments.to_string()});
    let drafts = json!({"cases": [
        draft("get_order", "Where is #412? ${HOME}\n- x", json!({"id": 412, "made_up": 1})),
        draft("delete_order", "Erase 410", json!({"id": "wrong"})),
        draft("no_such_tool", "Hm", json!({})),
    ]});
    let script = json!([
        {"when": "You draft tests", "turns": [say(drafts)]},
        {"turns": [call("get_order", json!({"id": 412})), say("Here.")]},
    ]);
    let eval_project = EvalProject::new(REFUND, script);
    eval_project.dir.run(&["generate", "--evals"]).expect(0, &["2 model-written cases"]);
    assert!(
        eval_project.read("mcp-evals/drafted.yaml").starts_with("# These cases are model-written")
    );
    let out = eval_project.eval("mcp-evals/drafted.yaml");
    out.expect(0, &["a: case (2) (model-written) ✓ 1/1", "1 not tested"]);
    assert_eq!(
        details(&out)["cases"][1]["runs"][0]["trace"][0]["text"],
        "Where is #412? ${HOME}\n- x"
    );
    eval_project.dir.run(&["generate", "--evals"]).expect(2, &["never overwritten"]);
}
