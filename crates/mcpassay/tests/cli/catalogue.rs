//! Every smoke and conformance rule is tripped by a testbed fault, and passes on that fault's twin.
//!
//! `RULES=http-,sse-` runs only the faults of rules whose ids start so.

use std::collections::HashSet;
use std::sync::Mutex;

use mcpassay_model::{GateId, Rule};
use mcpassay_testbed::{Fault, Need, TOKEN, faults};

use crate::reproduce::run_again;
use crate::support::{RunOutput, TestDir, TestServer};

const SHARDS: usize = 6;
const THREADS: usize = 3;

/// The faults of rules that cover no requirement, unless the fault has the rule's own name.
#[rustfmt::skip]
const OTHER_FAULTS: &[(&str, &[&str])] = &[
    ("discover-implemented", &["no-discovery"]),
    ("discover-unsupported-version", &["serves-any-version"]),
    ("http-clients-independent", &["field-second-session-breaks-first", "field-dies-on-disconnect"]),
    ("http-cors-mcp-headers", &["field-cors-omits-headers", "field-cors-hides-session"]),
    ("http-host-validated", &["field-host-not-checked"]),
    ("http-notification-202", &["field-notification-null-reply"]),
    ("http-replies-not-crossed", &["field-replies-cross-sessions"]),
    ("http-session-unknown-404", &["field-unknown-session-400"]),
    ("http-stream-message-events", &["message-under-other-name", "event-data-not-json"]),
    ("life-capabilities-respected", &["asks-for-undeclared-roots", "elicits-undeclared"]),
    ("life-ping-answered", &["ignores-ping"]),
    ("auth-resource-metadata-served", &["field-pointer-not-metadata"]),
    ("page-list-ends", &["looping-cursor"]),
    ("roots-wait-does-not-block", &["field-blocks-on-roots"]),
    ("rpc-any-id-accepted", &["field-id-zero-is-notification"]),
    ("rpc-large-id-exact", &["field-rounds-ids"]),
    ("rpc-overlapping-requests", &["drops-overtaken-requests"]),
    ("rpc-reads-utf8", &["field-garbles-utf8"]),
    ("rpc-response-id-echoed", &["field-coerces-string-ids", "error-without-id"]),
    ("rpc-slow-call-does-not-block", &["field-slow-tool-blocks-others"]),
    ("rpc-survives-bad-input", &["field-bad-line-ends-session", "crash-on-bad-json"]),
    ("rpc-valid-json", &["nan-in-result"]),
    ("schema-references-resolve", &["ref-cycle"]),
    ("smoke-no-crash", &["crash-on-call", "crash-after-reply"]),
    ("smoke-no-flood", &["stderr-flood"]),
    ("smoke-no-orphans", &["leaves-child", "leaves-detached-child"]),
    ("smoke-printable-names", &["control-codes"]),
    ("smoke-prompt-works", &["unusable-prompt"]),
    ("smoke-resource-readable", &["unreadable-resource"]),
    ("smoke-survives-discovery", &["dies-on-discover"]),
    ("smoke-tool-works", &["internal-error-on-call"]),
    ("smoke-within-limits", &["deep-nesting"]),
    ("stdio-answers-before-exit", &["field-drops-requests-at-eof"]),
    ("stdio-one-line-per-message", &["no-final-newline", "two-per-line"]),
    ("stdio-stdout-only-messages", &["banner-without-newline"]),
    ("tools-structured-present", &["task-result-unstructured"]),
];

fn cases() -> Vec<(&'static Rule, &'static str)> {
    let wanted = std::env::var("RULES").unwrap_or_default();
    let rules = mcpassay_gates::rules()
        .into_iter()
        .filter(|rule| matches!(rule.gate, GateId::SMOKE | GateId::CONFORMANCE));
    let mut cases = Vec::new();
    // `verdict` trips this one, since it takes a flag and no fault.
    let rules = rules.filter(|rule| rule.id != "smoke-min-tools");
    for rule in rules.filter(|rule| wanted.split(',').any(|start| rule.id.starts_with(start))) {
        let others =
            OTHER_FAULTS.iter().filter(|(id, _)| *id == rule.id).flat_map(|(_, names)| *names);
        let names: Vec<_> = rule.requirements.iter().chain(others).copied().collect();
        cases.extend(
            if names.is_empty() { vec![rule.id] } else { names }
                .into_iter()
                .map(|name| (rule, name)),
        );
    }
    cases
}

fn project(fault: &Fault, server_args: &[String]) -> TestDir {
    let dir = TestDir::new();
    if fault.needs.iter().any(|need| matches!(need, Need::Fixture(_))) {
        dir.write("mcpassay.yaml", include_str!("testbed.yaml"));
    }
    // These fixtures are true only of a testbed that was started so.
    for (setting, fixture) in
        [("short-timeouts", "input_timeout: 1s"), ("one-time-state", "one_time_input: ask_user")]
    {
        if server_args.iter().any(|arg| arg == setting) {
            dir.write("mcpassay.yaml", format!("fixtures: {{ {fixture} }}"));
        }
    }
    dir
}

fn serve(fault: &Fault, server_args: &[String]) -> TestServer {
    // Only a process that mcpassay started shows its sockets.
    let is_launched = fault.name == "http-local-bind-loopback";
    if is_launched { TestServer::launched(server_args) } else { TestServer::testbed(server_args) }
}

fn run(rule: &Rule, fault: &Fault, server_args: &[String]) -> RunOutput {
    check(fault, &project(fault, server_args), &serve(fault, server_args), &["--only", rule.id])
}

fn check(fault: &Fault, dir: &TestDir, server: &TestServer, flags: &[&str]) -> RunOutput {
    let header = format!("Authorization: Bearer {TOKEN}");
    let mut args = [&["check", "-v"], flags].concat();
    if fault.needs.contains(&Need::Token) {
        args.extend(["--header", &header]);
    }
    // These would otherwise wait out the whole default.
    if matches!(fault.name, "http-stream-has-response" | "rpc-request-answered") {
        args.extend(["--timeout", "5s"]);
    }
    dir.on(server, &args)
}

/// Runs the `reproduce` of what a plain `check` finds, each time on a fresh server. Notes are the
/// same for every fault, so only the rule's own are tried. Gives that `check`.
fn reproduce_all(rule: &Rule, fault: &Fault) -> Result<RunOutput, String> {
    let (dir, first) = (project(fault, &fault.args()), serve(fault, &fault.args()));
    let out = check(fault, &dir, &first, &[]);
    let mut seen = HashSet::new();
    let findings = out.findings().filter(|it| it["severity"] != "note" || it["rule"] == rule.id);
    for finding in findings.filter(|finding| seen.insert(&finding["rule"])) {
        let (mut command, fresh) =
            (finding["reproduce"].as_str().unwrap().to_owned(), serve(fault, &fault.args()));
        if let ([old], [new]) = (&first.target[..], &fresh.target[..]) {
            command = command.replace(old, new);
        }
        run_again(&dir, finding, &command)?;
    }
    drop(seen);
    Ok(out)
}

fn verify(rule: &Rule, name: &str) -> Result<(), String> {
    let fault = faults().find(|fault| fault.name == name).ok_or("the testbed has no such fault")?;
    // Among all rules, another may report the same cause first.
    let tripped = Some(reproduce_all(rule, fault)?)
        .filter(|out| out.findings().any(|finding| finding["rule"] == rule.id))
        .unwrap_or_else(|| run(rule, fault, &fault.args()));
    let finding = tripped
        .findings()
        .find(|finding| finding["rule"] == rule.id)
        .ok_or_else(|| format!("the fault was missed\n{tripped}"))?;
    if finding["evidence"].get(0).is_none() {
        return Err(format!("the finding has no evidence\n{tripped}"));
    }
    let twin = run(rule, fault, &fault.twin_args());
    let outcomes = twin.outcomes(rule.id);
    if outcomes.contains(&"fail") || !outcomes.contains(&"pass") {
        return Err(format!("on the correct twin the rule's checks are {outcomes:?}\n{twin}"));
    }
    Ok(())
}

fn verify_shard(shard: usize) {
    let cases = Mutex::new(cases().into_iter().skip(shard).step_by(SHARDS));
    let problems = Mutex::new(Vec::new());
    let next = || cases.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some((rule, name)) = next() {
                    let problem = verify(rule, name)
                        .err()
                        .map(|problem| format!("=== rule {}, fault {name}: {problem}", rule.id));
                    problems.lock().unwrap().extend(problem);
                }
            });
        }
    });
    let problems = problems.into_inner().unwrap();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

macro_rules! shards {
    ($($name:ident = $shard:literal),+) => {
        $(#[test] fn $name() { verify_shard($shard) })+
        const _: () = assert!([$($shard),+].len() == SHARDS);
    };
}

shards!(
    faults_trip_their_rules_1 = 0,
    faults_trip_their_rules_2 = 1,
    faults_trip_their_rules_3 = 2,
    faults_trip_their_rules_4 = 3,
    faults_trip_their_rules_5 = 4,
    faults_trip_their_rules_6 = 5
);

/// The exemplary server, with every fixture turned on, over every transport and in every revision.
#[test]
fn the_correct_server_gets_no_error_or_warning() {
    for transport in
        [&["stdio"][..], &["http", "--replies", "json"], &["http", "--replies", "sse"], &["sse"]]
    {
        let dir = TestDir::new();
        let server = TestServer::testbed(&[&["--transport"], transport].concat());
        let out = dir
            .write("mcpassay.yaml", include_str!("testbed.yaml"))
            .on(&server, &["check", "--revision", "all", "--fail-on", "warning"]);
        assert_eq!(out.code, 0, "{transport:?}: {out}");
        assert_eq!(
            out.record["server"]["revisions"].as_array().unwrap().len(),
            if transport[0] == "sse" { 4 } else { 5 },
            "{out}"
        );
    }
}
