//! The files that `diff` reads, and those that it rejects.

use super::*;

#[test]
fn a_list_reads_the_same_in_every_form() {
    let (dir, tools) = (TestDir::new(), json!([tool(json!({}))]));
    let listed = dir.explore(&canned(&dir, json!({"tools": tools})), &["list", "--format", "json"]);
    let windows = format!("\u{FEFF}// saved\n{tools:#}\n").replace('\n', "\r\n");
    dir.write("new.json", json!([tool(json!({"annotations": {}}))]).to_string());
    for form in [
        listed.stdout.into_bytes(),
        json!({"jsonrpc": "2.0", "id": 2, "result": {"tools": tools}}).to_string().into(),
        tools.to_string().replace("inputSchema", "input_schema").into(),
        tools.to_string().replace("readOnlyHint", "read_only_hint").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        dir.write("old.json", form)
            .run(&["diff", "old.json", "new.json"])
            .expect(1, &["1 breaking since"]);
    }
}

#[test]
fn a_bad_file_is_rejected_by_name_before_anything_is_started() {
    let dir = TestDir::new();
    let deep = "[".repeat(100_000);
    for (contents, complaint) in [
        ("", "the file is empty"),
        ("{\"tools\": [{\"name\": ", "invalid JSON"),
        ("{\"format\": 2, \"tools\": []}", "the file has format 2"),
        ("{\"name\": \"a-package\"}", "there is no list of tools"),
        ("[1, 2]", "tool number 1 has no name"),
        ("{\"tools\": [], \"prompts\": 3}", "\"prompts\" is a number"),
        ("{\"tools\": [], \"shapes\": {\"a\": 3}}", "\"shapes\" is damaged"),
        ("{\"tools\": [], \"nextCursor\": \"2\"}", "only part of the tools"),
        (&deep, "invalid JSON"),
    ] {
        dir.write("old.json", contents);
        dir.run(&["diff", "old.json", "--", "touch", "started"])
            .expect(2, &["old.json", complaint]);
    }
    assert!(!dir.path("started").exists());
    dir.write("old.json", "[]");
    dir.run(&["diff", "old.json", "missing.json"]).expect(2, &["missing.json"]);
    dir.run(&["diff", "old.json", "old.json", "--", "true"]).expect(2, &["but not both"]);
    dir.run(&["diff", "--", "true"]).expect(2, &["no snapshot to compare with"]);
}

#[test]
fn each_finding_can_be_reproduced() {
    let dir = TestDir::new();
    dir.write("old.json", json!([tool(json!({})), {"name": "gone"}]).to_string());
    let server = canned(&dir, json!({"tools": [tool(json!({"description": "Other."}))]}));
    let by_file = dir.run(&["diff", "old.json", "canned.json", "--output", "json=record.json"]);
    let by_file = by_file.with_record(&dir.path("record.json"));
    for out in [dir.on(&server, &["diff", "old.json"]), by_file] {
        assert_eq!(found(&out).len(), 2, "{out}");
        for finding in out.findings() {
            let words = finding["reproduce"].as_str().unwrap().split(' ').skip(2);
            let words: Vec<_> = ["diff", "--format", "json"].into_iter().chain(words).collect();
            assert_eq!(
                dir.run(&words).json()["findings"][0]["fingerprint"],
                finding["fingerprint"]
            );
        }
    }
}
