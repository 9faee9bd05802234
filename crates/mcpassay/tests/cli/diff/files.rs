//! The files that `diff` reads, and those that it refuses.

use super::*;

#[test]
fn a_list_reads_the_same_in_every_form() {
    let (desk, tools) = (Desk::new(), json!([tool(json!({}))]));
    let listed =
        desk.explore(&canned(&desk, json!({"tools": tools})), &["list", "--format", "json"]);
    let windows = format!("\u{FEFF}// saved\n{tools:#}\n").replace('\n', "\r\n");
    desk.write("new.json", json!([tool(json!({"annotations": {}}))]).to_string());
    for form in [
        listed.stdout.into_bytes(),
        json!({"jsonrpc": "2.0", "id": 2, "result": {"tools": tools}}).to_string().into(),
        tools.to_string().replace("inputSchema", "input_schema").into(),
        tools.to_string().replace("readOnlyHint", "read_only_hint").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        desk.write("old.json", form)
            .run(&["diff", "old.json", "new.json"])
            .expect(1, &["1 breaking since"]);
    }
}

#[test]
fn a_bad_file_is_refused_by_name_before_anything_is_started() {
    let desk = Desk::new();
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
        desk.write("old.json", contents);
        desk.run(&["diff", "old.json", "--", "touch", "started"])
            .expect(2, &["old.json", complaint]);
    }
    assert!(!desk.path("started").exists());
    desk.write("old.json", "[]");
    desk.run(&["diff", "old.json", "missing.json"]).expect(2, &["missing.json"]);
    desk.run(&["diff", "old.json", "old.json", "--", "true"]).expect(2, &["but not both"]);
    desk.run(&["diff", "--", "true"]).expect(2, &["no snapshot to compare with"]);
}

#[test]
fn each_finding_can_be_reproduced() {
    let desk = Desk::new();
    desk.write("old.json", json!([tool(json!({})), {"name": "gone"}]).to_string());
    let server = canned(&desk, json!({"tools": [tool(json!({"description": "Other."}))]}));
    let by_file = desk.run(&["diff", "old.json", "canned.json", "--output", "json=record.json"]);
    let by_file = by_file.with_record(&desk.path("record.json"));
    for ran in [desk.on(&server, &["diff", "old.json"]), by_file] {
        assert_eq!(found(&ran).len(), 2, "{ran}");
        for finding in ran.findings() {
            let words = finding["reproduce"].as_str().unwrap().split(' ').skip(2);
            let words: Vec<_> = ["diff", "--format", "json"].into_iter().chain(words).collect();
            assert_eq!(
                desk.run(&words).json()["findings"][0]["fingerprint"],
                finding["fingerprint"]
            );
        }
    }
}
