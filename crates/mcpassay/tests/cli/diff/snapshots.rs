//! Saving a snapshot, and comparing a running server with it.

use std::fs::read_to_string;

use super::*;

const SAVE: [&str; 3] = ["snapshot", "--save", "snap.json"];

#[test]
fn a_server_gives_the_same_bytes_however_it_pages_and_has_not_changed_since() {
    let dir = TestDir::new();
    let http = TestServer::testbed(&["--transport", "http", "--page-size", "2"]);
    let whole = TestServer::testbed(&["--transport", "http"]);
    dir.explore(&whole, &[&SAVE[..], &["--shapes"]].concat()).expect(0, &["Saved"]);
    let saved = read_to_string(dir.path("snap.json")).unwrap();
    assert_eq!(dir.explore(&http, &["snapshot", "--shapes"]).stdout, saved);
    let surface: Value = serde_json::from_str(&saved).unwrap();
    assert_eq!(surface["revisions"], json!(["2026-07-28", "2025-11-25"]));
    for key in ["tools", "prompts", "resources", "resource_templates"] {
        assert!(surface[key][0].is_object(), "{key}");
    }

    let out = dir.on(&http, &["diff", "snap.json"]);
    out.expect(0, &["no change since snap.json"]);
    let checks = out.record["checks"].as_array().unwrap().iter();
    assert!(checks.filter(|check| check["gate"] == "diff").all(|check| check["outcome"] == "pass"));
    dir.run(&["lint", "--snapshot", "snap.json"]).expect(0, &["Score"]);
}

#[test]
fn order_that_means_nothing_does_not_reach_the_file_and_numbers_survive_it() {
    let dir = TestDir::new();
    let limits =
        Vec::from_iter((1..200).map(|it| json!({"maximum": f64::from(it).sqrt().powi(it - 100)})));
    let schema = |names: [&str; 2]| json!({"type": "object", "required": names, "properties": {names[0]: {"enum": names}, names[1]: {"enum": names}}});
    let tools = |names: [&str; 2]| {
        let output = json!({"type": "object", "properties": {"n": {"prefixItems": limits}}});
        json!({"tools": names.map(|name| json!({"outputSchema": output, "inputSchema": schema(names), "name": name}))})
    };
    let one = dir.explore(&canned(&dir, tools(["a", "b"])), &["snapshot"]).stdout;
    let server = canned(&dir, tools(["b", "a"]));
    assert_eq!(dir.explore(&server, &["snapshot"]).stdout, one);
    assert!(one.contains("    {\n      \"name\": \"a\",\n"));
    dir.write("snap.json", one).on(&server, &["diff", "snap.json"]).expect(0, &["no change"]);
}

#[test]
fn a_file_is_replaced_only_on_request_and_only_by_a_whole_surface() {
    let (dir, server) = (TestDir::new(), TestServer::testbed(&[""; 0]));
    let with = |flags: &[&'static str]| [&SAVE[..], flags].concat();
    let saved = || read_to_string(dir.path("snap.json")).unwrap();
    dir.write("snap.json", "{\"format\": 2}");
    dir.explore(&server, &SAVE).expect(2, &["snap.json", "exists already", "--update"]);
    dir.explore(&server, &with(&["--update"])).expect(2, &["format 2", "--force"]);
    dir.explore(&TestServer::testbed(&["--fault", "looping-cursor"]), &with(&["--force"]))
        .expect(1, &["nothing was saved"]);
    dir.explore(&TestServer::stdio(["false"]), &with(&["--force"])).expect(3, &["could not test"]);
    assert_eq!(saved(), "{\"format\": 2}");

    dir.explore(&server, &with(&["--force", "--shapes", "--no-resources"]))
        .expect(0, &["result shape"]);
    let first = saved();
    assert!(!first.contains("\n  \"resources\""));
    dir.explore(&server, &with(&["--update"])).expect(0, &[]);
    assert_eq!(saved(), first);
    dir.on(&server, &["diff", "snap.json"]).expect(0, &["no change"]);
}

#[test]
fn part_of_a_list_is_not_taken_for_removals() {
    let dir = TestDir::new();
    dir.explore(&TestServer::testbed(&[""; 0]), &SAVE).expect(0, &[]);
    let out = dir.on(&TestServer::testbed(&["--fault", "looping-cursor"]), &["diff", "snap.json"]);
    out.expect(1, &["nothing could be compared"]);
    assert_eq!(found(&out), [""; 0]);
}

#[test]
fn a_running_server_is_asked_for_each_revision_of_the_snapshot() {
    let dir = TestDir::new();
    let speaking = |revisions| TestServer::testbed(&["--tools", "1", "--revisions", revisions]);
    dir.explore(&speaking("2025-06-18"), &SAVE).expect(0, &[]);
    dir.on(&speaking("2025-06-18,2025-11-25"), &["diff", "snap.json"])
        .expect(0, &["now speaks revision 2025-11-25"]);
    for revisions in ["2025-11-25", "2026-07-28", "2025-03-26"] {
        dir.on(&speaking(revisions), &["diff", "snap.json"])
            .expect(1, &["no longer speaks revision 2025-06-18"]);
    }
}

#[test]
fn a_secret_reaches_no_snapshot_and_its_rotation_is_no_change() {
    let dir = TestDir::new();
    let leaking = |key: &str| {
        let mut server =
            canned(&dir, json!({"tools": [tool(json!({"description": format!("Uses {key}.")}))]}));
        server.target.splice(..0, ["--env".to_owned(), format!("API_KEY={key}")]);
        server
    };
    dir.explore(&leaking("k3y-of-the-first-day"), &SAVE).expect(1, &["security-secret-leak"]);
    assert!(!read_to_string(dir.path("snap.json")).unwrap().contains("k3y"));
    let only_diff = ["diff", "snap.json", "--only", "diff-*"];
    dir.on(&leaking("k3y-of-the-second-day"), &only_diff).expect(0, &["no change"]);
}

#[test]
fn check_compares_when_the_project_names_a_snapshot() {
    let dir = TestDir::new();
    let server = canned(&dir, json!({"tools": [tool(json!({})), tool(json!({"name": "gone"}))]}));
    let check = ["check", "--only", "diff-*"];
    dir.write("mcpassay.yaml", "snapshot: contract/snap.json\n");
    dir.explore(&server, &check).expect(2, &["contract/snap.json", "mcpassay snapshot"]);
    dir.explore(&server, &["snapshot"]).expect(0, &["Saved 2 tools to contract/snap.json"]);
    dir.on(&server, &check).expect(0, &["no change since contract/snap.json"]);

    let server = canned(&dir, json!({"tools": [tool(json!({}))]}));
    for command in [&check[..], &["diff"]] {
        let out = dir.on(&server, command);
        assert_eq!(
            (out.code, found(&out)),
            (1, vec!["diff-removed tool gone: the tool was removed".to_owned()])
        );
        assert_eq!(out.outcomes("diff-removed"), ["fail"]);
    }
}
