//! The lint gate.

mod rules;
mod saved;
mod score;

use serde_json::{Value, json};

use crate::support::{Desk, MCPASSAY, Ran, Served};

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
fn on_canned(desk: &Desk, file: &Value, args: &[&str]) -> Ran {
    desk.write("canned.json", file.to_string());
    desk.on(&Served::testbed(&["--canned", "canned.json"]), args)
}

fn on_saved(desk: &Desk, contents: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let args = ["lint", "--snapshot", "saved.json", "--output", "json=record.json"];
    desk.write("saved.json", contents)
        .run(&[&args, flags].concat())
        .with_record(&desk.path("record.json"))
}

fn details(ran: &Ran) -> &Value {
    ran.details("lint")
}

/// Each finding as its severity and rule.
fn found(ran: &Ran) -> Vec<String> {
    let word = |finding: &Value, key: &str| finding[key].as_str().unwrap().to_owned();
    ran.findings().map(|finding| word(finding, "severity") + " " + &word(finding, "rule")).collect()
}

fn host<'a>(ran: &'a Ran, name: &str) -> &'a Value {
    details(ran)["hosts"].as_array().unwrap().iter().find(|host| host["name"] == name).unwrap()
}

#[test]
fn a_refusal_is_one_warning_and_an_error_only_for_a_named_host() {
    let file = json!({"tools": [tool(json!({"name": "get.weather"}))]});
    let desk = Desk::new();
    let ran = on_canned(&desk, &file, &["lint"]);
    ran.expect(0, &["refused", "Anthropic API, OpenAI API", "Changes worth most"]);
    assert_eq!(found(&ran), ["warning lint-host-name-characters"]);
    assert_eq!(host(&ran, "openai")["causes"][0]["subject"], "tool get.weather");
    assert_eq!(host(&ran, "gemini")["outcome"], "works");
    on_canned(&desk, &file, &["check", "--host", "gemini"]).expect(0, &[]);
    on_canned(&desk, &file, &["check", "--host", "openai"]).expect(1, &["--host openai"]);
    on_canned(&desk, &file, &["lint", "--format", "markdown"])
        .expect(0, &["| openai | ❌ refused |", "### Score"]);
    desk.run(&["lint", "--host", "opnai", "--", "server"]).expect(2, &["did you mean \"openai\""]);
}

#[test]
fn a_protocol_fault_counts_in_the_host_table_and_is_reported_once() {
    let ran = on_canned(
        &Desk::new(),
        &json!({"tools": [tool(json!({"name": "get weather"}))]}),
        &["lint"],
    );
    assert_eq!(found(&ran), ["warning tools-name-characters"]);
    assert_eq!(host(&ran, "openai")["outcome"], "refused");

    let file = json!({"tools": [tool(json!({}))], "refusals": {"get_weather": {"content": []}}});
    let ran = on_canned(&Desk::new(), &file, &["check"]);
    assert_eq!(found(&ran), ["error tools-input-validated"]);
    assert_eq!(details(&ran)["deductions"][0]["rule"], "tools-input-validated");
}

#[test]
fn the_project_file_sets_what_the_flags_do() {
    let desk = Desk::new();
    let section = format!(
        "lint: {{ hosts: [cursor], min_score: 100, max_tokens: 10, alias: {} }}",
        "a".repeat(50)
    );
    let ran = on_canned(
        desk.write("mcpassay.yaml", section),
        &json!({"tools": [tool(json!({}))]}),
        &["check"],
    );
    assert_eq!(
        found(&ran),
        ["error lint-host-name-length", "error lint-min-score", "error lint-token-budget"]
    );
    desk.write("mcpassay.yaml", "lint: { hosts: [cursr] }");
    desk.run(&["lint", "--", "server"]).expect(2, &["mcpassay.yaml:1:17", "cursor"]);
}

#[test]
fn the_demo_and_the_testbed_get_no_warning_but_the_faulty_demo_does() {
    let desk = Desk::new();
    desk.run(&["lint", "--fail-on", "warning", "--", MCPASSAY, "demo", "serve"])
        .expect(0, &["100/100"]);
    desk.run(&["lint", "--", MCPASSAY, "demo", "serve", "--faulty"])
        .expect(1, &["lint-description-missing", "lint-host-array-items"]);
    let ran = desk.on(&Served::testbed(&["--tools", "2000"]), &["lint"]);
    assert_eq!(found(&ran), ["note lint-host-tool-count"]);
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
    let ran = on_saved(&Desk::new(), Value::from_iter(tools).to_string(), &[]);
    assert_eq!((found(&ran), &details(&ran)["score"]), (vec![], &json!(100)));
}
