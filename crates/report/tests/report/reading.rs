use mcpassay_report::{Format, read_record, render};
use serde_json::json;

use crate::records::{PLAIN, failing, interrupted, passing, unreachable};

#[test]
fn a_record_comes_back_as_it_was() {
    for record in [passing(), failing(), unreachable(), interrupted()] {
        assert_eq!(read_record(&render(&record, Format::Json, PLAIN)), Ok(record));
    }
}

#[test]
fn unknown_fields_and_crlf_change_nothing() {
    let mut json = json!(failing());
    json["later"] = json!([1]);
    json["findings"][0]["later"] = json!({});
    let text = format!("{json:#}").replace('\n', "\r\n");
    assert_eq!(read_record(&text), Ok(failing()));
}

#[test]
fn other_files_are_rejected_by_name() {
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    let deep = format!(
        r#"{{"format": 1, "outcome": "pass", "gates": [{{"details": {{"a": {nested}}}}}]}}"#
    );
    for (text, complaint) in [
        (" \n", "not a run record: it is empty"),
        ("[]", "it is an array"),
        ("{\n  \"format\": 1,,", "not valid JSON at line 2 column 15"),
        (r#"{"version": "2.1.0", "runs": []}"#, "it is a SARIF log"),
        (r#"{"format": 1, "tools": []}"#, "it has no \"outcome\""),
        (r#"{"format": "1"}"#, "its \"format\" is \"1\""),
        (r#"{"outcome": 7, "format": 2}"#, "has format 2, and this mcpassay reads format 1"),
        (
            "{\"format\": 1,\n\"outcome\": \"\\u001b\"}",
            "line 2 column 19: unknown variant `\\u{1b}`",
        ),
        (&"[".repeat(100_000), "EOF while parsing a list"),
        (&deep, "recursion limit"),
    ] {
        let error = read_record(text).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}
