//! Host profiles, and several servers at once.

use serde_json::json;

use super::*;

const GREETING: &str = "cases: [{ prompt: Hello, expect: { max_calls: 1 } }]";

/// The functions of the latest request.
fn offered(eval_project: &EvalProject) -> Value {
    column(&eval_project.requests().pop().unwrap()["body"]["tools"], "function")
}

#[test]
fn each_host_has_its_own_prefix_and_prompt() {
    let mut prompts = std::collections::HashSet::new();
    for (host, name) in [
        ("plain", "create_refund"),
        ("claude-desktop", "shop__create_refund"),
        ("claude-code", "mcp__shop__create_refund"),
        ("cursor", "mcp_shop_create_refund"),
        ("vscode", "mcp_shop_create_refund"),
    ] {
        let eval_project =
            EvalProject::scripted(REFUND, &[call(name, json!({"order_id": 412})), say("Done.")]);
        eval_project.eval(&format!("--host {host}")).expect(0, &[]);
        assert!(prompts.insert(eval_project.requests()[0]["body"]["messages"][0].to_string()));
    }
}

#[test]
fn a_hosts_limits_cut_and_drop_as_the_lint_data_says() {
    let eval_project =
        EvalProject::scripted(GREETING, &[call("mcp__canned__wordy", json!({})), say("Hi.")]);
    let (mut wordy, mut listing, long) = (reader("wordy"), reader("listing"), "n".repeat(58));
    wordy["description"] = "word ".repeat(1000).into();
    listing["inputSchema"]["properties"]["ids"] = json!({"type": "array"});
    let flood = json!({"content": [{"type": "text", "text": "word ".repeat(40_000)}]});
    eval_project.can(json!([wordy, listing, reader(&long)]), json!({"wordy": flood}));

    let out = eval_project.eval("--server canned --host claude-code");
    out.expect(0, &["tool wordy: cut at 4,096 characters"]);
    assert_eq!(offered(&eval_project)[0]["description"].as_str().unwrap().len(), 4096);
    assert!(eval_project.read("requests.jsonl").contains("The host cut this result at 12"));
    eval_project
        .eval("--server canned --host cursor")
        .expect(0, &["left out: the name has 58 characters"]);
    assert_eq!(
        column(&offered(&eval_project), "name"),
        json!(["mcp_canned_wordy", "mcp_canned_listing"])
    );
    eval_project.eval("--server canned --host vscode").expect(0, &["tool listing: left out"]);
    eval_project.eval("--server canned").expect(0, &[]);
    assert_eq!(column(&offered(&eval_project), "name"), json!(["wordy", "listing", long]));
}

#[test]
fn names_that_a_provider_would_reject_are_mapped_both_ways() {
    let long = "x".repeat(70);
    let names = ["a.b", "a_b", "a/b", "7up", "größe", &format!("{long}1"), &format!("{long}2")];
    let eval_project = EvalProject::scripted(GREETING, &[say("Hi.")]);
    eval_project.can(names.map(reader).into(), json!({})).eval("--server canned");
    let shown = column(&offered(&eval_project), "name");
    let shown: Vec<_> = shown.as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let safe = regex::Regex::new("^[A-Za-z_][A-Za-z0-9_-]{0,63}$").unwrap();
    assert!(shown.iter().all(|name| safe.is_match(name)) && shown[1] == "a_b", "{shown:?}");

    let cases = json!({"cases": [{"prompt": "Go", "expect": {"calls": names, "order": "exact", "no_tool_errors": true}}]});
    let each: Vec<_> = shown.iter().map(|name| (*name, json!({}))).collect();
    let eval_project = EvalProject::scripted(&cases.to_string(), &[calls(&each), say("Done.")]);
    let out = eval_project.can(names.map(reader).into(), json!({})).eval("--server canned");
    assert_eq!(passes(&out), json!([1]), "{out}");
}

#[test]
fn a_namesake_on_an_attached_server_is_a_wrong_choice_and_is_not_run() {
    let twins = call("twin__create_refund", json!({"order_id": 412}));
    let eval_project = EvalProject::scripted(REFUND, &[twins, say("Done.")]);
    let out = eval_project.eval("--attach twin");
    out.expect(1, &["twin/create_refund in place of shop/create_refund"]);
    assert_eq!(
        (call_outcomes(&out, 0), offered(&eval_project).as_array().unwrap().len()),
        (json!(["refused"]), 10)
    );

    let cases =
        "cases: [{ prompt: Go, expect: { calls: [{ server: twin, tool: create_refund }] } }]";
    eval_project.dir.write("mcp-evals/cases.yaml", cases);
    assert_eq!(call_outcomes(eval_project.eval("--attach twin").expect(0, &[]), 0), json!(["ok"]));
    eval_project.eval("--attach canned").expect(3, &["the attached server canned cannot be used"]);
}
