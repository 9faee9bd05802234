//! Each provider's requests, replies and failures.

use serde_json::{Value, json};

use super::*;
use crate::support::{outside, repository};

fn failure(status: u16, error: Value) -> Value {
    let mut error = error;
    if error["details"].is_null() {
        error["details"] = json!([{"retryDelay": "0s"}]);
    }
    json!({"status": status, "body": {"error": error}})
}

/// The stand-in rejects a conversation that has lost its reasoning state or a call's result.
#[test]
fn every_request_fits_the_types_of_its_vendors_sdk() {
    let cases = "cases: [{ turns: [Look, Thanks], judge: It is polite., expect: { calls: [files.read, photo] } }]";
    let both = calls(&[("files_read", json!({})), ("photo", json!({})), ("absent", json!({}))]);
    let verdict = say(json!({"reasons": "It is.", "verdict": "pass"}));
    let eval_project = EvalProject::new(
        cases,
        json!([{"when": "The rubric", "turns": [verdict]}, {"turns": [both, say("Here."), say("Bye.")]}]),
    );
    let image = json!({"type": "image", "mimeType": "image/png", "data": "aGVsbG8h"});
    eval_project.can(
        json!([reader("files.read"), reader("photo")]),
        json!({"photo": {"content": [image]}}),
    );
    let project = eval_project
        .read("mcpassay.yaml")
        .replace(r#""api_key""#, r#""max_output_tokens":99,"api_key""#);
    eval_project.dir.write("mcpassay.yaml", project);
    for provider in PROVIDERS {
        let out = eval_project.eval(&format!("--server canned --model {provider}"));
        out.expect(0, &["1 of 1 trial passed"]);
        assert_eq!(call_outcomes(&out, 0), json!(["ok", "ok", "unusable"]));
        let case = &details(&out)["cases"][0];
        assert_eq!(case["tokens"], json!({"input": 300, "cached_input": 120, "output": 60}));
        assert_eq!(case["cost"], 0.00108);
        assert_eq!(details(&out)["models"][0]["tokens"]["input"], 400, "the judge's are counted");
    }
    let requests = eval_project.requests();
    for (turns, header) in
        requests.chunks(4).zip(["authorization", "x-api-key", "authorization", "x-goog-api-key"])
    {
        assert!(turns[0]["headers"][header].as_str().unwrap().ends_with(KEY));
        assert!(turns[1]["body"].to_string().contains("aGVsbG8h"), "the image is passed on");
        assert!(!turns[0]["body"].to_string().contains("stream"));
    }

    // The check must be able to fail, deep within a list too.
    let spoil = |request: &Value| {
        request.to_string().replace(r#""role":"user""#, r#""rôle":"user""#) + "\n"
    };
    eval_project
        .dir
        .write("spoilt.jsonl", requests.iter().step_by(4).map(spoil).collect::<String>());
    let mut check = bare(outside::installed("model-sdks/bin/python"), &eval_project.dir.path(""));
    check.arg(repository().join("outside/model/check_requests.py"));
    let checked = RunOutput::of(check.args(["requests.jsonl", "spoilt.jsonl"]));
    checked.expect(0, &["accepted 16"]);
    assert_eq!(checked.stdout.matches("refused /v1/").count(), 4, "{checked}");
}

#[test]
fn passing_trouble_is_retried() {
    let limited = json!({"status": 429, "headers": {"retry-after": "Thu, 01 Jan 1970 00:00:00 GMT"}, "body": {}});
    let overloaded = json!({"status": 529, "headers": {"retry-after-ms": "1", "retry-after": "500"}, "body": "busy"});
    let replies = [limited, overloaded, refund(), "truncated".into(), say("Done.")];
    let eval_project = EvalProject::new(REFUND, json!([{"replies": replies}]));
    eval_project
        .eval(&format!("{} --jobs 1", each_provider()))
        .expect(0, &["4 of 4 trials passed"]);
    assert_eq!(eval_project.requests().len(), 20);
}

#[test]
fn a_provider_that_stays_down_is_exit_3_and_no_fault_of_the_servers() {
    let quota = json!({"message": "no money", "code": "insufficient_quota"});
    for (reply, requests, words) in [
        (failure(503, json!({"message": "down"})), 3 + 3 + 3 + 5, "HTTP 503 (3 attempts): down"),
        (failure(429, quota), 4, "no money"),
        (failure(429, json!({"details": [{"retryDelay": "900s"}]})), 4, "HTTP 429"),
        (failure(401, json!({"message": format!("bad key {KEY}")})), 4, "bad key ***"),
        (failure(400, json!({"message": "this model cannot call tools"})), 4, "cannot call"),
        (failure(400, json!({"message": "Unknown parameter: 'tools[0].strict'"})), 4, "strict"),
        (json!({"status": 200, "body": "<html>"}), 4, "sent no openai-compatible reply"),
    ] {
        let eval_project = EvalProject::scripted(REFUND, &[reply]);
        let out = eval_project.eval(&each_provider());
        out.expect(3, &[words, "4 not tested"]);
        assert_eq!((out.findings().count(), eval_project.requests().len()), (0, requests), "{out}");
        assert!(!out.record.to_string().contains(KEY));
    }
}

#[test]
fn a_silent_provider_and_a_missing_key_are_exit_3() {
    let eval_project = EvalProject::scripted(REFUND, &["hang".into()]);
    eval_project.eval("--max-trial-time 300ms").expect(3, &["too slow for the cap of 300 ms"]);
    let flags = format!("--model anthropic:m --base-url {}", eval_project.stand_in.target[0]);
    let out = eval_project.eval(&flags);
    out.expect(3, &["there is no API key", "ANTHROPIC_API_KEY"]);
    assert_eq!(out.findings().count(), 0);
}

#[test]
fn a_lasting_failure_ends_the_trials_of_its_model() {
    let eval_project =
        EvalProject::scripted(REFUND, &[failure(404, json!({"message": "no such model"}))]);
    eval_project.eval("--trials 50 --jobs 1").expect(3, &["50 not tested"]);
    assert_eq!(eval_project.requests().len(), 1);
}

#[test]
fn a_compatible_server_gets_no_key_that_was_not_meant_for_it() {
    let eval_project = EvalProject::scripted(REFUND, &[refund(), say("Done.")]);
    let url = format!("{}/v1/", eval_project.stand_in.target[0]);
    let mut command = eval_project.dir.command(&[
        "eval",
        "--model",
        "openai-compatible:qwen3:8b",
        "--base-url",
        &url,
    ]);
    RunOutput::of(command.env("OPENAI_API_KEY", KEY)).expect(0, &[]);
    let request = &eval_project.requests()[0];
    assert_eq!(
        (&request["body"]["model"], &request["headers"]["authorization"]),
        (&json!("qwen3:8b"), &Value::Null)
    );
}

#[test]
fn no_call_is_run_from_a_turn_that_was_cut_off_or_rejected() {
    for (stop, words) in
        [("cut-off", "cut off at its token limit"), ("refused", "refused to answer")]
    {
        let mut reply = refund();
        reply["stop"] = stop.into();
        let out = EvalProject::scripted(REFUND, &[reply]).eval(&each_provider());
        for case in 0..4 {
            assert_eq!(call_outcomes(&out, case), json!(["not-run"]), "{out}");
            let reasons = details(&out)["cases"][case]["runs"][0]["reasons"].to_string();
            assert!(reasons.contains(words) && reasons.contains("verify failed"), "{reasons}");
        }
        assert_eq!(out.code, 1);
    }
}

#[test]
fn malformed_arguments_reach_no_server_and_the_model_may_try_again() {
    let malformed = call("create_refund", json!("{\"order_id\": 4"));
    let out =
        EvalProject::scripted(REFUND, &[malformed, refund(), say("Done.")]).eval(&each_provider());
    out.expect(1, &["create_refund: the arguments are malformed", "wrote a malformed tool call"]);
    // Anthropic and Gemini end the turn themselves.
    assert_eq!(passes(&out), json!([1, 0, 1, 0]));
    assert_eq!(call_outcomes(&out, 2), json!(["unusable", "ok"]));
}

#[test]
fn a_rejected_schema_is_a_finding_that_names_the_tool() {
    for (provider, error) in [
        ("anthropic", json!({"message": "tools.1.custom.input_schema: oneOf is not supported"})),
        ("openai", json!({"message": "Invalid schema for function 'second': no items"})),
        (
            "openai-compatible",
            json!({"message": "Invalid value", "param": "tools[1].function.parameters"}),
        ),
        (
            "gemini",
            json!({"message": "* tools[0].function_declarations[1].parameters.items: missing"}),
        ),
        // This names nothing, so the tool is found by leaving others out.
        ("openai-compatible", json!({"message": "JSON schema conversion failed"})),
    ] {
        let script =
            json!([{"when": "second", "turns": [failure(400, error)]}, {"turns": [say("Hi.")]}]);
        let eval_project =
            EvalProject::new("cases: [{ prompt: Hello, expect: { no_calls: true } }]", script);
        eval_project.can(["first", "second", "third"].map(reader).into(), json!({}));
        let out = eval_project.eval(&format!("--server canned --model {provider}"));
        assert_eq!((out.code, out.rules("error")), (1, vec!["eval-schema-accepted"]), "{out}");
        assert_eq!(column(&out.record["findings"], "subject")[0], "tool second");
        assert_eq!(
            eval_project.eval(&format!("--model {provider}")).outcomes("eval-schema-accepted"),
            ["pass"]
        );
    }
}
