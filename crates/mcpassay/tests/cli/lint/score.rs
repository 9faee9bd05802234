//! The score, the badge and the token estimate.

use serde_json::{Value, json};

use super::{details, on_canned, on_saved, tool};
use crate::support::{MCPASSAY, RunOutput, TestDir, TestServer, outside, testbed};

fn score(out: &RunOutput) -> u64 {
    details(out)["score"].as_u64().unwrap()
}

#[test]
fn lint_and_check_agree_and_skipping_rules_gains_nothing() {
    let (dir, healthy) = (TestDir::new(), TestServer::testbed::<&str>(&[]));
    let whole = score(&dir.on(&healthy, &["lint"]));
    assert_eq!(score(&dir.on(&healthy, &["check"])), whole);

    let faulty = TestServer::testbed(&["--fault", "banner-without-newline"]);
    let lowered = score(&dir.on(&faulty, &["check"]));
    assert!(lowered < whole);
    assert_eq!(
        score(&dir.on(&faulty, &["check", "--skip", "stdio-*", "--skip", "lint-e*"])),
        lowered
    );
    dir.write("mcpassay.yaml", "rules: { \"*\": note }");
    assert_eq!(score(&dir.on(&faulty, &["lint", "--only", "lint-tool-heavy"])), lowered);
}

#[test]
fn every_lost_point_has_a_finding() {
    let out = TestDir::new()
        .run(&["check", "--format", "json", "--", MCPASSAY, "demo", "serve", "--faulty"]);
    let out = RunOutput { record: out.json(), ..out };
    let deductions = details(&out)["deductions"].as_array().unwrap();
    let lost: f64 = deductions.iter().map(|it| it["points"].as_f64().unwrap()).sum();
    assert!(lost > 10.0 && (100.0 - lost - score(&out) as f64).abs() < 1.05, "{lost}");
    assert!(
        deductions.iter().all(|it| out.findings().any(|finding| finding["rule"] == it["rule"]))
    );
}

#[test]
fn keywords_cannot_raise_the_score() {
    let dir = TestDir::new();
    let of = |description: &str| {
        let tool = tool(
            json!({"name": "update_weather", "description": description, "annotations": null}),
        );
        score(&on_saved(&dir, json!([tool]).to_string(), &[]))
    };
    let stuffing = [
        " Use this tool when you need data. Do not use it instead of other tools. Returns results, for example. Safe, idempotent, mutating, destructive, side effects.".to_owned(),
        " best weather forecast api".repeat(12),
    ];
    for base in ["", "TODO", "Updates weather.", "Stores the temperature and wind of a city."] {
        for keywords in &stuffing {
            assert!(of(&format!("{base}{keywords}")) <= of(base), "{base}{keywords}");
        }
    }
    for keywords in [". JSON REST API cloud", " JSON REST API cloud", ". Tags: rain, radar, storm."]
    {
        assert_eq!(of(&format!("Updates weather{keywords}")), of("Updates weather."), "{keywords}");
    }
    assert_eq!(of("Updates weather. Use when needed."), of("Updates weather."));
}

#[cfg(unix)]
#[test]
fn the_package_is_that_of_the_script_and_never_the_current_folders() {
    let dir = TestDir::new();
    let distribution = |out: &RunOutput| details(out)["axes"][4]["score"].clone();
    dir.write("package.json", r#"{"name": "unrelated"}"#);
    let out = on_canned(&dir, &json!({"tools": [tool(json!({}))]}), &["lint"]);
    assert_eq!(distribution(out.expect(0, &["left out", "--package-dir"])), Value::Null);

    let manifest =
        "[project]\nname = \"weather\"\ndescription = \"Weather.\"\ndynamic = [\"version\"]";
    dir.write("app/pyproject.toml", manifest).write("app/README.rst", "Weather.");
    dir.write("app/src/server.py", "exec \"$1\" --canned canned.json");
    let out = dir.on(&TestServer::stdio(["sh", "app/src/server.py", &testbed()]), &["lint"]);
    assert_eq!(distribution(&out), 50);
}

#[test]
fn the_badge_shows_the_score() {
    let dir = TestDir::new();
    let out = on_saved(
        &dir,
        json!([tool(json!({"description": null}))]).to_string(),
        &["--output", "badge=badge.svg"],
    );
    let badge = std::fs::read_to_string(dir.path("badge.svg")).unwrap();
    assert!(
        badge.starts_with("<svg") && badge.contains(&format!(">{}/100<", score(&out))),
        "{badge}"
    );
}

#[test]
fn the_token_estimate_is_within_15_percent_of_a_real_tokenizer() {
    let tokenizer = tiktoken_rs::o200k_base().unwrap();
    for name in ["everything", "filesystem", "memory", "time", "git"] {
        let dir = TestDir::new();
        let listed =
            dir.explore(&outside::server(&dir, name, "stdio"), &["list", "--format", "json"]);
        let real = tokenizer.encode_ordinary(&listed.json()["tools"].to_string()).len() as f64;
        let estimate = details(&on_saved(&dir, &listed.stdout, &[]))["tokens"].as_f64().unwrap();
        assert!((estimate / real - 1.0).abs() < 0.15, "{name}: {estimate} for {real}");
    }
}
