//! Bad files and bad flags, which stop a run before anything is sent.

use serde_json::json;

use super::*;
use crate::manual::assert_current;

#[test]
fn a_bad_eval_file_is_rejected_with_its_place() {
    let eval_project = EvalProject::new("", json!([]));
    for (text, words) in [
        ("", "the file has no cases"),
        ("format: 2\ncases: []", "the newest we read is 1"),
        ("cases:\n- promt: Hi", "cases.yaml:2:3: unknown key \"promt\""),
        ("cases:\n- prompt: Hi", "expects nothing"),
        ("cases:\n- { prompt: Hi, expect: { never: [], no_calls: false } }", "expects nothing"),
        ("cases:\n- { judge: Good. }", "has no prompt"),
        ("cases:\n- { prompt: ' ', judge: Good. }", "prompt is empty"),
        ("cases:\n- { prompt: { a: b }, judge: Good. }", "must be a single value"),
        ("cases:\n- { prompt: '${id}', judge: Good. }", "id is not set"),
        ("cases:\n- { prompt: Hi, expect: { calls: [a], order: exat } }", "did you mean \"exact\""),
        (
            "cases:\n- { prompt: Hi, expect: { calls: [a], no_calls: true } }",
            "more calls are expected",
        ),
        ("cases:\n- { prompt: Hi, expect: { max_calls: -1 } }", "whole number"),
        (
            "cases:\n- { prompt: Hi, expect: { answer: { contain: a } } }",
            "did you mean \"contains\"",
        ),
        ("cases:\n- { prompt: Hi, judge: A. }\n- { prompt: Hi, judge: B. }", "has this name too"),
    ] {
        eval_project.dir.write("mcp-evals/cases.yaml", text).run(&["eval"]).expect(2, &[words]);
    }
    assert!(eval_project.requests().is_empty());
}

#[test]
fn bad_flags_are_rejected() {
    let eval_project = EvalProject::new(REFUND, json!([]));
    eval_project.dir.write("newer.json", r#"{"format": 2}"#);
    for (flags, words) in [
        ("--model antropic:m", "did you mean \"anthropic\""),
        ("--model gemni", "did you mean \"gemini\""),
        ("--model openai-compatible:m", "has no base URL"),
        ("--base-url http://127.0.0.1:1", "given as PROVIDER:MODEL"),
        ("--host curser", "did you mean \"cursor\""),
        ("--trials 0", "from 1 to 1000"),
        ("--min-pass-rate 80", "from 0 to 1"),
        ("--case refnd", "did you mean \"refund\""),
        ("--attach nobody", "no server named"),
        ("--against script.json", "script.json"),
        ("--replay script.json", "not a file of model replies"),
        ("--replay newer.json", "has format 2"),
    ] {
        let args: Vec<_> = ["eval"].into_iter().chain(flags.split(' ')).collect();
        eval_project.dir.run(&args).expect(2, &[words]);
    }
    TestDir::new().run(&["eval", "--", "true"]).expect(3, &["no eval cases"]);
}

#[test]
fn the_project_file_gives_defaults_and_a_model_needs_its_variables_only_when_used() {
    let eval_project = EvalProject::scripted(REFUND, &[refund(), say("Done.")]);
    let mut project: Value = eval_project.read("mcpassay.yaml").parse().unwrap();
    project["eval"] = json!({"models": ["gemini"], "trials": 2});
    project["models"]["gemini"]["options"] = json!({"generationConfig": {"temperature": 0.5}});
    project["models"]["openai"]["api_key"] = "${UNSET_KEY}".into();
    let utf16 = format!("\u{feff}{}", REFUND.replace('\n', "\r\n"));
    eval_project.dir.write("mcpassay.yaml", project.to_string());
    eval_project.dir.write(
        "mcp-evals/cases.yaml",
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_eq!(passes(&eval_project.eval("")), json!([2]));
    assert_eq!(eval_project.requests()[0]["body"]["generationConfig"]["temperature"], 0.5);
    assert_eq!(passes(&eval_project.eval("--trials 1")), json!([1]));
    eval_project.dir.run(&["eval", "--model", "openai"]).expect(2, &["UNSET_KEY is not set"]);
}

#[test]
fn the_schema_of_eval_files_is_current_and_tells_good_from_bad() {
    let schema = mcpassay::eval_schema();
    assert_current("docs/schemas/eval.json", &format!("{schema:#}\n"));
    let validator = jsonschema::validator_for(&schema).unwrap();
    let is_valid = |yaml: &str| validator.is_valid(&serde_saphyr::from_str(yaml).unwrap());
    assert!(is_valid(REFUND));
    assert!(is_valid(include_str!("../../../src/commands/eval/demo/cases.yaml")));
    assert!(
        !is_valid(&REFUND.replace("never", "nevr"))
            && !is_valid(&REFUND.replace("- call:", "- cal:"))
    );
}
