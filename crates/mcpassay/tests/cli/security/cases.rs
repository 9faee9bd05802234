//! Each case of the vulnerable testbed gives its one finding, and its safe twin passes.
//!
//! `CASES=path-,sql` runs only the cases whose names start so.

use mcpassay_model::GateId;
use mcpassay_testbed::vulnerable::{CASES, Case, Need, SECRET, token};
use serde_json::{Value, json};

use super::{alarms, findings_of, vulnerable};
use crate::support::outside::free_port;
use crate::support::{RunOutput, TestDir, TestServer, bare, testbed};

const SHARDS: usize = 4;
pub const VALUE: &str = "n0t-4-real-s3cret-81d2";

/// Runs `command` on a case, with all that the case needs.
pub fn run(case: &Case, is_safe: bool, command: &[&str]) -> RunOutput {
    let (dir, needs) = (TestDir::new(), |need| case.needs.contains(&need));
    let (root, upstream_port) = (dir.write("data/notes.txt", "").path("data"), free_port());
    let upstream = format!("http://127.0.0.1:{upstream_port}");
    let mut project = json!({"security": {}});
    let mut args = vec![case.name];
    args.extend(is_safe.then_some("--safe"));
    let mut mcpassay = dir.command(command);
    mcpassay.args(["--output", "json=record.json", "--output", "sarif=record.sarif", "-v"]);
    mcpassay.env("TMPDIR", dir.write("tmp/.keep", "").path("tmp"));
    if needs(Need::Roots) {
        args.extend(["--root", root.to_str().unwrap()]);
        project["security"]["roots"] = json!(["data"]);
    }
    if needs(Need::Hosts) {
        project["security"]["hosts"] = json!(["localhost"]);
    }
    if needs(Need::Mock) {
        let routes = json!([{"path": "/", "reply": {"body": "a page"}}]);
        project["mocks"] = json!({"api": {"env": "UPSTREAM_URL", "port": upstream_port.parse::<u16>().unwrap(), "routes": routes}});
    }
    if needs(Need::Mock) && case.name.starts_with("url-") {
        project["tools"] = json!({"examples": {"look_up": [{"url": format!("{upstream}/")}]}});
    }
    if needs(Need::Token) {
        let kinds = ["expired", "wrong_audience", "narrow_scope", "other_user"];
        project["fixtures"]["tokens"] = kinds.into_iter().map(|kind| (kind, token(kind))).collect();
        mcpassay.args(["--header", &format!("Authorization: Bearer {}", token("working"))]);
    }
    if needs(Need::Callback) && command[0] == "security" {
        // The twin takes the host that is allowed, and so has a request that works.
        let host = if is_safe { "localhost" } else { "127.0.0.1" };
        mcpassay.args(["--callback-url", &format!("http://{host}:{}/hook", free_port())]);
    }
    mcpassay.args(needs(Need::Writing).then_some("--allow-tool=look_up"));
    mcpassay.args((needs(Need::Intrusive) && command[0] == "security").then_some("--intrusive"));
    let mut server = if [Need::Http, Need::Token, Need::Remote].into_iter().any(needs) {
        let mut server = bare(testbed(), &dir.path(""));
        server.env(SECRET, VALUE).env("UPSTREAM_URL", &upstream);
        TestServer::announcing(server.arg("vulnerable").args(args).args(["--port", "0"]))
    } else {
        mcpassay.args(["--env", &format!("{SECRET}={VALUE}")]);
        vulnerable(&args)
    };
    let origin = server.target[0].trim_end_matches("/mcp").to_owned();
    if needs(Need::Issuer) {
        project["security"]["authorization_server"] = json!(origin);
    }
    if needs(Need::Remote) && !(is_safe && case.name == "cleartext") {
        mcpassay.env("HTTP_PROXY", origin);
        server.target = vec!["http://remote.invalid/mcp".to_owned()];
    }
    dir.write("mcpassay.yaml", project.to_string());
    let mut out =
        RunOutput::of(mcpassay.args(&server.target)).with_record(&dir.path("record.json"));
    let names =
        |folder| std::fs::read_dir(dir.path(folder)).unwrap().map(|it| it.unwrap().file_name());
    let all = ["", "data", "tmp"].into_iter().flat_map(names);
    let left: Vec<_> = all.filter(|name| name.to_string_lossy().contains("mcpassay-")).collect();
    assert!(left.is_empty(), "{}: {left:?} was left behind", case.name);
    let sarif = std::fs::read_to_string(dir.path("record.sarif")).unwrap();
    let signature = token("working").rsplit('.').next().unwrap()[..40].to_owned();
    for secret in [VALUE, &signature, "q7Lm2Xv9Rt4K"] {
        let mut outputs = [&out.stdout, &out.stderr, &out.record.to_string(), &sarif]
            .map(String::clone)
            .into_iter();
        assert!(!outputs.any(|it| it.contains(secret)), "{}: {secret} is shown\n{out}", case.name);
    }
    // A token is masked in the command, a remote server is reached through our environment, and
    // one that has died stays dead.
    let can_be_repeated = command == ["security"]
        && !needs(Need::Token)
        && !needs(Need::Remote)
        && case.name != "dies-of-depth";
    for finding in findings_of(&out, case.rule).into_iter().filter(|_| can_be_repeated) {
        let line = finding["reproduce"].as_str().unwrap();
        let line = line.replacen(" security ", " security --output json=again.json ", 1);
        let again = RunOutput::of(
            dir.shell(&line).env("UPSTREAM_API_KEY", VALUE).env("TMPDIR", dir.path("tmp")),
        );
        let again = again.with_record(&dir.path("again.json"));
        let is_same = |it: &Value| it["fingerprint"] == finding["fingerprint"];
        assert!(again.findings().any(is_same), "{}: {line}\n{again}", case.name);
    }
    out.record["sarif"] = serde_json::from_str(&sarif).unwrap();
    out
}

fn verify(case: &Case) -> Result<(), String> {
    // What the set-up itself brings about.
    let beside = |rule: &&str| {
        *rule == case.rule
            || *rule == "security-cleartext" && case.needs.contains(&Need::Remote)
            || *rule == "security-ssrf" && case.name == "url-gets-key"
    };
    let flawed = run(case, false, &["security"]);
    let [finding] = findings_of(&flawed, case.rule)[..] else {
        return Err(format!("there should be one finding\n{flawed}"));
    };
    let is_right = finding["severity"] == case.severity
        && finding["gate"] == "security"
        && finding["evidence"].get(0).is_some()
        && flawed.code == i32::from(case.severity == "error");
    if !is_right || !alarms(&flawed).iter().all(beside) {
        return Err(format!("the finding is wrong, or not alone\n{flawed}"));
    }
    let rules = flawed.record["sarif"]["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    let tags = rules.iter().find(|rule| rule["id"] == case.rule).unwrap()["properties"]["tags"]
        .to_string();
    if !tags.contains("external/cwe/cwe-") || !tags.contains("external/owasp/MCP") {
        return Err(format!("SARIF has only the tags {tags}"));
    }
    if !case.needs.contains(&Need::Thorough) {
        let checked = run(case, false, &["check", "--only", case.rule]);
        if !matches!(findings_of(&checked, case.rule)[..], [it] if it["severity"] == case.severity)
        {
            return Err(format!("check should give the same one finding\n{checked}"));
        }
    }
    let twin = run(case, true, &["security"]);
    let expected = if case.name == "cleartext" { "not-applicable" } else { "pass" };
    if twin.outcomes(case.rule) != [expected] || twin.code != 0 || !alarms(&twin).iter().all(beside)
    {
        return Err(format!("the twin's checks are {:?}\n{twin}", twin.outcomes(case.rule)));
    }
    Ok(())
}

fn verify_shard(shard: usize) {
    let wanted = std::env::var("CASES").unwrap_or_default();
    let cases =
        CASES.iter().filter(|case| wanted.split(',').any(|start| case.name.starts_with(start)));
    let problem = |case: &Case| Some(format!("=== {}: {}", case.name, verify(case).err()?));
    let problems: Vec<_> = cases.skip(shard).step_by(SHARDS).filter_map(problem).collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn flaws_are_found_and_twins_pass_1() {
    verify_shard(0);
}

#[test]
fn flaws_are_found_and_twins_pass_2() {
    verify_shard(1);
}

#[test]
fn flaws_are_found_and_twins_pass_3() {
    verify_shard(2);
}

#[test]
fn flaws_are_found_and_twins_pass_4() {
    verify_shard(3);
}

#[test]
fn every_rule_has_a_case_and_names_its_weakness() {
    for rule in mcpassay_gates::rules().into_iter().filter(|rule| rule.gate == GateId::SECURITY) {
        assert!(CASES.iter().any(|case| case.rule == rule.id), "{} has no case", rule.id);
        assert!(!rule.cwe.is_empty() && !rule.owasp.is_empty(), "{}", rule.id);
    }
}
