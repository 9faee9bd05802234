//! Every lint rule has a server that trips it and nothing else, and passes on the sound server.

use mcpassay_model::GateId;
use serde_json::{Value, json};

use super::{found, host, merged, on_canned, tool};
use crate::support::{RunOutput, TestDir};

/// A server, its package and the flags, as they differ from the sound ones.
fn run(changes: &Value) -> RunOutput {
    let entry = json!({"registryType": "npm", "identifier": "weather", "version": "1.0.0", "transport": {"type": "stdio"}});
    let sound = json!({
        "tools": [tool(json!({}))],
        "flags": "",
        "files": {
            "README.md": "Weather for agents.",
            "package.json": {"name": "weather", "version": "1.0.0", "description": "Weather.", "mcpName": "com.example/weather"},
            "server.json": {"name": "com.example/weather", "description": "Weather.", "version": "1.0.0", "packages": [entry]},
        },
    });
    let (case, dir) = (merged(sound, changes), TestDir::new());
    for (name, contents) in case["files"].as_object().unwrap() {
        dir.write(name, contents.to_string());
    }
    let flags = case["flags"].as_str().unwrap().split_whitespace();
    on_canned(
        &dir,
        &case,
        &["lint", "-v", "--package-dir", "."].into_iter().chain(flags).collect::<Vec<_>>(),
    )
}

fn with(changes: Value) -> Value {
    json!({"tools": [tool(changes)]})
}

fn described(description: &str) -> Value {
    with(json!({"description": description}))
}

fn named(name: &str, description: &str) -> Value {
    with(json!({"name": name, "description": description}))
}

fn both(one: &str, other: &str) -> Value {
    json!({"tools": [tool(json!({"description": one})), tool(json!({"name": "other", "description": other}))]})
}

/// The one argument is described, if at all, in these lines of the tool's description.
fn docstring(lines: &str) -> Value {
    let description = format!("Gives the temperature and wind in a city.\n\n{lines}");
    with(
        json!({"description": description, "inputSchema": {"properties": {"city": {"description": null}}}}),
    )
}

/// An argument in a schema of an older draft.
fn in_draft(draft: u8, schema: Value) -> Value {
    let mut case = argument(schema);
    case["tools"][0]["inputSchema"]["$schema"] =
        json!(format!("http://json-schema.org/draft-0{draft}/schema#"));
    flagged("--skip schema-dialect-2020-12", case)
}

fn argument(schema: Value) -> Value {
    let schema = merged(json!({"description": "Narrows the answer."}), &schema);
    with(json!({"inputSchema": {"properties": {"extra": schema}}}))
}

fn tuple() -> Value {
    json!({"type": "array", "items": [{"type": "integer"}, {"type": "integer"}]})
}

fn pattern(pattern: &str) -> Value {
    argument(json!({"type": "string", "pattern": pattern}))
}

fn beside(changes: Value) -> Value {
    json!({"tools": [tool(json!({})), tool(changes)]})
}

fn answer(member: &str, text: &str, is_error: bool) -> Value {
    json!({member: {"get_weather": {"content": [{"type": "text", "text": text}], "isError": is_error}}})
}

fn flagged(flags: &str, case: Value) -> Value {
    merged(case, &json!({"flags": flags}))
}

/// Distinct words, so that the text is long without repeating itself.
fn prose(words: usize) -> String {
    (0..words).map(|index| format!("station {index} ")).collect::<String>() + "report."
}

#[rustfmt::skip]
fn cases() -> Vec<(&'static str, Value)> {
    let other = "Tells tomorrow's rainfall along the coast.";
    let many = (0..129).map(|index| tool(json!({"name": format!("weather_{index}"), "description": format!("Gives the wind at station {index}.")})));
    let uncalled = |output: Value| flagged("--no-calls --revision 2026-07-28", with(json!({"outputSchema": output})));
    let no_arguments = with(json!({"inputSchema": {"properties": {"city": null}, "required": null}}));
    vec![
        ("warning lint-description-missing", with(json!({"description": null}))),
        ("warning lint-description-missing", described("")),
        ("warning lint-description-placeholder", described("TODO: write this")),
        ("warning lint-description-placeholder", described("get_weather")),
        ("warning lint-description-stuffed", described("Use when needed. Returns results. Safe, idempotent, fast, best tool.")),
        ("warning lint-description-stuffed", described("Gives city wind. Best fast easy robust reliable powerful tool.")),
        ("warning lint-description-cut-off", described("Gives the temperature in a city and the")),
        ("warning lint-description-cut-off", described("Gives the temperature in a ci...")),
        ("note lint-description-thin", described("Gets the weather.")),
        ("note lint-description-thin", described("Gets the weather. JSON REST API cloud")),
        ("warning lint-argument-undescribed", with(json!({"inputSchema": {"properties": {"city": {"description": null}}}}))),
        ("note lint-argument-undescribed", argument(json!({"type": "string", "description": null}))),
        ("note lint-argument-undescribed", docstring("Args:\n    city: Its name, such as Oslo.")),
        ("note lint-argument-undescribed", docstring("Args:\n    city (str): Its name, such as Oslo.")),
        ("note lint-argument-undescribed", docstring(":param city: Its name, such as Oslo.")),
        ("warning lint-argument-undescribed", docstring("Args:\n    town: The name of a city.")),
        ("warning lint-argument-untyped", argument(json!({}))),
        ("note lint-argument-shapeless", argument(json!({"type": "object"}))),
        ("warning lint-required-undeclared", flagged("--no-calls", with(json!({"inputSchema": {"required": ["city", "day"]}})))),
        ("note lint-choices-in-prose", argument(json!({"type": "string", "description": "One of: celsius, kelvin."}))),
        ("warning lint-names-collide", beside(json!({"name": "get-weather", "description": other}))),
        ("warning lint-tools-alike", beside(json!({"name": "city_conditions"}))),
        ("note lint-tools-alike", beside(json!({"name": "fetch_weather", "description": other}))),
        ("note lint-tools-alike", beside(json!({"name": "conditions", "description": "Gives the temperature and wind in a city at this time."}))),
        ("note lint-effects-unstated", with(json!({"annotations": null}))),
        ("warning lint-effects-unstated", with(json!({"name": "delete_city", "description": "Handles the given city record.", "annotations": null}))),
        ("warning lint-annotations-contradict", with(json!({"name": "delete_city"}))),
        ("warning lint-annotations-contradict", described("Gives the wind in a city and deletes its history.")),
        ("warning lint-annotations-contradict", with(json!({"name": "purge_city", "annotations": {"readOnlyHint": false, "destructiveHint": false}}))),
        ("warning lint-annotations-contradict", named("delete_text_file", "Deletes a text file from the disk.")),
        ("warning lint-annotations-contradict", named("delete_text_channel", "Deletes a text channel, with its history and pinned posts.")),
        ("warning lint-annotations-contradict", named("send_query", "Sends a query that modifies the database, and gives the count of rows.")),
        ("warning lint-annotations-contradict", named("reset_password", "Resets the password of an account.")),
        ("warning lint-annotations-contradict", named("delete_file", "Deletes a file from the disk without asking.")),
        ("warning lint-annotations-contradict", named("delete_file", "Deletes a file for good, and does not use the trash.")),
        ("warning lint-annotations-contradict", named("notify", "Sends a text to a phone.")),
        ("warning lint-annotations-contradict", named("next_mail", "Gives the oldest unread mail. This permanently deletes it.")),
        ("note lint-annotations-contradict", named("delete_file", "Shows the bytes that are freed, without actually deleting the file.")),
        ("warning lint-error-vague", answer("refusals", "Something went wrong.", true)),
        ("warning lint-failure-as-success", answer("refusals", "city is required", false)),
        ("warning lint-failure-as-success", answer("results", "Error: the station is down", false)),
        ("warning lint-failure-as-success", answer("results", r#"{"error": "the station is down"}"#, false)),
        ("warning lint-invalid-input-accepted", answer("refusals", "Sunny.", false)),
        ("warning lint-schema-too-loose", merged(no_arguments, &answer("results", "Missing argument: city", true))),
        ("warning lint-schema-too-loose", merged(argument(json!({"type": "string"})), &answer("results", "Give either extra or a postcode.", true))),
        ("warning lint-tool-heavy", argument(json!({"type": "string", "description": prose(2500)}))),
        ("error lint-token-budget", json!({"flags": "--max-tokens 20"})),
        ("error lint-min-score", flagged("--min-score 100 --skip lint-description-thin", described("Gets the weather."))),
        ("warning lint-host-name-characters", with(json!({"name": "weather.get"}))),
        ("warning lint-host-name-length", with(json!({"name": format!("get_{}", "w".repeat(52))}))),
        ("warning lint-host-argument-name", with(json!({"inputSchema": {"properties": {"ids[]": {"type": "string", "description": "Station ids."}}}}))),
        ("warning lint-host-array-items", argument(json!({"type": "array", "items": {"type": "array"}}))),
        ("warning lint-host-array-items", in_draft(7, tuple())),
        ("warning lint-host-schema-subset", in_draft(4, json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}))),
        ("warning lint-host-schema-subset", in_draft(7, json!({"type": "string", "$id": "#extra"}))),
        ("warning lint-host-root-combinator", with(json!({"inputSchema": {"anyOf": [{"required": ["city"]}]}}))),
        ("warning lint-host-root-properties", with(json!({"inputSchema": {"properties": null, "required": null}}))),
        ("warning lint-host-boolean-schema", argument(json!(true))),
        ("warning lint-host-boolean-schema", argument(json!({"type": "array", "items": true}))),
        ("warning lint-host-pattern", pattern("^(?!-)[a-z-]+$")),
        ("warning lint-host-pattern", pattern(r"^\p{L}+$")),
        ("warning lint-host-pattern", pattern(r"^[a[\]]+$")),
        ("warning lint-host-pattern", pattern(r"^a\:b$")),
        ("warning lint-host-schema-subset", argument(json!({"const": "now"}))),
        ("warning lint-host-schema-subset", argument(json!({"type": ["string", "null"]}))),
        ("note lint-host-schema-subset", argument(json!({"anyOf": [{"type": "string"}, {"type": "null"}]}))),
        ("note lint-host-schema-subset", argument(json!({"$ref": "#/properties/city"}))),
        ("error lint-host-strict-mode", flagged("--host openai-strict", argument(json!({"type": "string"})))),
        ("warning lint-host-output-dialect", flagged("--no-calls --skip schema-dialect-2020-12", uncalled(json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"})))),
        ("warning lint-host-output-root", uncalled(json!({"properties": {}}))),
        ("warning lint-host-text-length", described(&prose(400))),
        ("note lint-host-tool-count", json!({"tools": Value::from_iter(many)})),
        ("warning lint-host-result-size", answer("results", &prose(10_000), false)),
        ("error lint-host-refuses", flagged("--host openai --skip tools-name-characters", with(json!({"name": "get weather"})))),
        ("note lint-package-metadata", json!({"files": {"package.json": {"description": null}}})),
        ("note lint-package-readme", json!({"files": {"README.md": null}})),
        ("note lint-server-json-missing", json!({"files": {"server.json": null}})),
        ("warning lint-server-json-invalid", json!({"files": {"server.json": {"version": "^1.0.0"}}})),
        ("warning lint-server-json-disagrees", json!({"files": {"package.json": {"version": "1.1.0"}}})),
        ("warning lint-server-json-disagrees", json!({"files": {"package.json": {"mcpName": null}}})),
    ]
}

#[test]
fn each_case_trips_its_rule_alone_and_proves_it() {
    let mut problems = Vec::new();
    for (expected, case) in cases() {
        let out = run(&case);
        if found(&out) != [expected] || out.findings().any(|it| it["evidence"].get(0).is_none()) {
            problems.push(format!("=== expected {expected}, found {:?}\n{out}", found(&out)));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_rule_has_a_case_and_passes_on_the_sound_server() {
    let (cases, out) =
        (cases(), run(&json!({"flags": "--host openai-strict --min-score 100 --max-tokens 500"})));
    for rule in mcpassay_gates::rules().into_iter().filter(|rule| rule.gate == GateId::LINT) {
        assert!(
            cases.iter().any(|(expected, _)| expected.ends_with(&format!(" {}", rule.id))),
            "{} has no case",
            rule.id
        );
        assert_eq!(out.outcomes(rule.id), ["pass"], "{}: {out}", rule.id);
    }
}

#[test]
fn a_draft_7_tuple_is_rejected_only_by_hosts_that_go_by_2020_12() {
    let out = run(&in_draft(7, tuple()));
    let outcomes = ["anthropic", "claude-code", "vscode"].map(|name| &host(&out, name)["outcome"]);
    assert_eq!(outcomes, ["refused", "refused", "works"]);
}

#[test]
fn what_only_looks_like_a_fault_is_left_alone() {
    let lookalikes = [
        with(json!({"name": "get_last_update"})),
        with(
            json!({"name": "remove_duplicates", "description": "Removes duplicates from a list of cities."}),
        ),
        with(
            json!({"name": "deploy_status", "description": "Shows how far the city's rollout has come."}),
        ),
        described("Todo entries for a city, newest first"),
        named(
            "run_python",
            "Execute Python code and return the output. Use this tool when you need to run calculations.",
        ),
        named(
            "run_cmd",
            "Run a shell command and return its output. Use with caution: this tool can perform destructive operations.",
        ),
        named("deploy_logs", "Returns the build log of a deployment."),
        named("transfer_fee", "Returns the fee for a wire between two accounts."),
        named("install_instructions", "Returns the steps for installing a package."),
        named("http_get", "Send an HTTP GET request and return the body."),
        named("list_trash", "Lists trashed files. Call empty_trash to permanently delete them."),
        named("create_password", "Creates a random password of twenty letters."),
        described("Gets the weather. Includes hourly forecasts."),
        described("Gets the weather from a .grib file."),
        named("get_key", "Gets an API key."),
        both("Compiles a C++ source file to assembly.", "Compiles a C# source file to assembly."),
        both(
            "Returns true if a > b for two decimal numbers.",
            "Returns true if a < b for two decimal numbers.",
        ),
        argument(
            json!({"type": "string", "description": "Repository owner (username or organization)"}),
        ),
        described("Gives a city's wind, rain, snow, ..."),
        argument(
            json!({"type": "array", "items": {"type": "string"}, "default": [{"type": "array"}]}),
        ),
        beside(
            json!({"name": "get_rain", "description": "Gives the temperature and rain in a city at this moment."}),
        ),
        answer("results", r#"{"id": 7, "status": "error", "message": "The job failed."}"#, false),
        answer("refusals", "缺少city参数", true),
    ];
    for case in lookalikes {
        let out = run(&case);
        assert!(found(&out).is_empty(), "{case}: {out}");
    }
}
