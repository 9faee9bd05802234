//! The lint gate.

mod rules;
mod saved;
mod score;

use serde_json::{Value, json};

use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer};

/// A tool that no rule objects to, with `changes` merged in. A null removes a member.
fn tool(changes: Value) -> Value {
    let city = json!({"type": "string", "description": "The city's name, such as Oslo."});
    let sound = json!({
        "name": "get_weather",
        "description": "Gives the temperature and wind in a city at this moment.",
        "inputSchema": {"type": "object", "properties": {"city": city}, "required": ["city"], "additionalProperties": false},
        "annotations": {"readOnlyHint": true},
    });
    merged(sound, &changes)
}

fn merged(mut base: Value, changes: &Value) -> Value {
    let (Some(members), Some(changes)) = (base.as_object_mut(), changes.as_object()) else {
        return changes.clone();
    };
    for (key, change) in changes {
        let old = members.shift_remove(key).unwrap_or_default();
        members.extend((!change.is_null()).then(|| (key.clone(), merged(old, change))));
    }
    base
}

/// Runs mcpassay on a server that has only what `file` holds.
fn on_canned(dir: &TestDir, file: &Value, args: &[&str]) -> RunOutput {
    dir.write("canned.json", file.to_string());
    dir.on(&TestServer::testbed(&["--canned", "canned.json"]), args)
}

fn on_saved(dir: &TestDir, contents: impl AsRef<[u8]>, flags: &[&str]) -> RunOutput {
    let args = ["lint", "--snapshot", "saved.json", "--output", "json=record.json"];
    dir.write("saved.json", contents)
        .run(&[&args, flags].concat())
        .with_record(&dir.path("record.json"))
}

fn details(out: &RunOutput) -> &Value {
    out.details("lint")
}

/// Each finding as its severity and rule.
fn found(out: &RunOutput) -> Vec<String> {
    let word = |finding: &Value, key: &str| finding[key].as_str().unwrap().to_owned();
    out.findings().map(|finding| word(finding, "severity") + " " + &word(finding, "rule")).collect()
}

fn host<'a>(out: &'a RunOutput, name: &str) -> &'a Value {
    details(out)["hosts"].as_array().unwrap().iter().find(|host| host["name"] == name).unwrap()
}

#[test]
fn a_rejection_is_one_warning_and_an_error_only_for_a_named_host() {
    let file = json!({"tools": [tool(json!({"name": "get.weather"}))]});
    let dir = TestDir::new();
    let out = on_canned(&dir, &file, &["lint"]);
    out.expect(0, &["refused", "Anthropic API, OpenAI API", "Changes worth most"]);
    assert_eq!(found(&out), ["warning lint-host-name-characters"]);
    assert_eq!(host(&out, "openai")["causes"][0]["subject"], "tool get.weather");
    assert_eq!(host(&out, "gemini")["outcome"], "works");
    on_canned(&dir, &file, &["check", "--host", "gemini"]).expect(0, &[]);
    on_canned(&dir, &file, &["check", "--host", "openai"]).expect(1, &["--host openai"]);
    on_canned(&dir, &file, &["lint", "--format", "markdown"])
        .expect(0, &["| openai | ❌ refused |", "### Score"]);
    dir.run(&["lint", "--host", "opnai", "--", "server"]).expect(2, &["did you mean \"openai\""]);
}

#[test]
fn a_protocol_fault_counts_in_the_host_table_and_is_reported_once() {
    let out = on_canned(
        &TestDir::new(),
        &json!({"tools": [tool(json!({"name": "get weather"}))]}),
        &["lint"],
    );
    assert_eq!(found(&out), ["warning tools-name-characters"]);
    assert_eq!(host(&out, "openai")["outcome"], "refused");

    let file = json!({"tools": [tool(json!({}))], "refusals": {"get_weather": {"content": []}}});
    let out = on_canned(&TestDir::new(), &file, &["check"]);
    assert_eq!(found(&out), ["error tools-input-validated"]);
    assert_eq!(details(&out)["deductions"][0]["rule"], "tools-input-validated");
}

#[test]
fn the_project_file_sets_what_the_flags_do() {
    let dir = TestDir::new();
    let section = format!(
        "lint: {{ hosts: [cursor], min_score: 100, max_tokens: 10, alias: {} }}",
        "a".repeat(50)
    );
    let out = on_canned(
        dir.write("mcpassay.yaml", section),
        &json!({"tools": [tool(json!({}))]}),
        &["check"],
    );
    assert_eq!(
        found(&out),
        ["error lint-host-name-length", "error lint-min-score", "error lint-token-budget"]
    );
    dir.write("mcpassay.yaml", "lint: { hosts: [cursr] }");
    dir.run(&["lint", "--", "server"]).expect(2, &["mcpassay.yaml:1:17", "cursor"]);
}

#[test]
fn the_demo_and_the_testbed_get_no_warning_but_the_faulty_demo_does() {
    let dir = TestDir::new();
    dir.run(&["lint", "--fail-on", "warning", "--", MCPASSAY, "demo", "serve"])
        .expect(0, &["100/100"]);
    dir.run(&["lint", "--", MCPASSAY, "demo", "serve", "--faulty"])
        .expect(1, &["lint-description-missing", "lint-host-array-items"]);
    let out = dir.on(&TestServer::testbed(&["--tools", "2000"]), &["lint"]);
    assert_eq!(found(&out), ["note lint-host-tool-count"]);
}

#[test]
fn other_languages_lose_nothing() {
    let descriptions = [
        "查询指定城市当前的气温和风力。",
        "指定した都市の現在の気温と風を返します",
        "แสดงอุณหภูมิและลมของเมืองในขณะนี้",
        "Возвращает температуру и ветер в городе",
        "Todo el tiempo de una ciudad, día a día",
        "Zeigt Temperatur und Wind einer Stadt an",
    ];
    let tools = descriptions.iter().enumerate().map(|(index, description)| {
        let city = json!({"city": {"description": "城市"}});
        tool(json!({"name": format!("weather_{index}"), "description": description, "inputSchema": {"properties": city}}))
    });
    let out = on_saved(&TestDir::new(), Value::from_iter(tools).to_string(), &[]);
    assert_eq!((found(&out), &details(&out)["score"]), (vec![], &json!(100)));
}
