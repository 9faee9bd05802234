//! The `Mcp-Param-*` headers, tried on a tool that mirrors arguments and is known to work.

use std::collections::HashMap;

use mcpassay_engine::prelude::*;
use mcpassay_wire::http::{MirroredParameter, mirrored_parameters};
use mcpassay_wire::json::key_of;
use mcpassay_wire::{Client, List, code};

use super::mirror::{OTHER_VALUE, SampleRequest};
use super::probe::{HttpProbe, draft};

const MAX_CANDIDATES: usize = 100;
const ACCENTED: &str = "mcpassay-é";

rules! {
    gate: CONFORMANCE;
    MATCHES: "header-param-matches-body", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-behavior-for-custom-headers",
        expects: "A call whose `Mcp-Param-*` header is not the argument's value gets status 400 and error -32020.",
        why: "A gateway would route or authorize by one value while the tool acts on another.",
        repair: "For each argument with `x-mcp-header`, compare header and body before calling the tool.",
    }
    REQUIRED: "header-param-required", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-behavior-for-custom-headers",
        expects: "A call that gives a mirrored argument without its header gets status 400 and error -32020.",
        why: "A gateway's rule about that argument is bypassed by leaving the header out.",
        repair: "Require the header whenever the argument has a value.",
    }
    NOT_EXPECTED: "header-param-not-expected", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-behavior-for-custom-headers",
        expects: "No header is demanded for a mirrored argument that was left out.",
        why: "Clients must omit the header then, so they can never call the tool without that argument.",
        repair: "Skip the check when the argument is absent or null.",
    }
    DECODED: "header-param-base64-decoded", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#value-encoding",
        expects: "An `Mcp-Param-*` value is decoded when it has both base64 markers, and only then.",
        why: "Clients wrap every value that is not plain ASCII, so the tool would reject all such arguments.",
        repair: "Decode a value that starts with `=?base64?` and ends with `?=`, and compare any other as it is.",
    }
    VALID_CHARACTERS: "header-param-invalid-characters", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-behavior-for-custom-headers",
        expects: "An `Mcp-Param-*` header with raw bytes outside ASCII, or with broken base64, gets status 400.",
        why: "A gateway and the server may read such a header differently, and so see two different values.",
        repair: "Reject the call with error -32020 when the header has such bytes or does not decode.",
    }
    NUMERIC: "header-param-integer-numeric", Warning, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-validation",
        expects: "A mirrored integer is compared as a number, so that `7.0` matches `7`.",
        why: "Some languages print every number with a fraction, and their calls would be rejected.",
        repair: "Parse the header as a number before comparing it with an integer argument.",
    }
}

/// One mirrored argument of a call that has worked.
struct Candidate<'a> {
    tool: &'a str,
    is_read_only: bool,
    arguments: &'a Value,
    parameter: MirroredParameter,
    /// The value that worked, or else one of the right type.
    value: Value,
    is_given: bool,
    is_optional: bool,
}

impl Candidate<'_> {
    /// The call with this argument set, or left out.
    fn with(&self, value: Option<Value>) -> SampleRequest {
        let mut arguments = self.arguments.clone();
        if let Some((parent, step)) = self.parameter.pointer.rsplit_once('/')
            && let Some(members) = arguments.pointer_mut(parent).and_then(Value::as_object_mut)
        {
            let key = key_of(step);
            match value {
                Some(value) => members.insert(key, value),
                None => members.remove(&key),
            };
        }
        SampleRequest {
            method: "tools/call",
            params: json!({"name": self.tool, "arguments": arguments}),
        }
    }
}

pub async fn run(http_probe: &HttpProbe<'_>) {
    let mirrors = |tool: &Value| !mirrored_parameters(&tool["inputSchema"]).is_empty();
    if !http_probe.listings.entries(List::Tools).iter().any(mirrors) {
        return http_probe
            .recorder
            .not_applicable_all(RULES, "no tool mirrors an argument with x-mcp-header");
    }
    if http_probe.control(RULES).await.is_none() {
        return;
    }
    let mut calls = http_probe.baseline.working_calls.clone();
    if candidates(http_probe, &calls).is_empty() {
        calls = Vec::from_iter(full_call(http_probe, mirrors).await);
    }
    let candidates = candidates(http_probe, &calls);
    let Some(first) = candidates.first() else {
        let reason = "no tool with x-mcp-header gave a result; allow one with --allow-tool, or give it arguments under tools.examples";
        return http_probe.recorder.not_tested_all(RULES, reason);
    };
    let (call, header) = (first.with(Some(first.value.clone())), &first.parameter.header);
    let other = match &first.value {
        Value::Bool(value) => (!value).to_string(),
        Value::Number(value) => u8::from(value.as_f64() == Some(0.0)).to_string(),
        _ => OTHER_VALUE.to_owned(),
    };
    call.expect_rejection(http_probe, &[&REQUIRED], header, None).await;
    let compares = call
        .expect_rejection(http_probe, &[&MATCHES, &VALID_CHARACTERS], header, Some(&other))
        .await;

    // A correct server runs the tool for the rest, and with values of ours.
    let pick = |rules: &[&'static Rule], kind: &str, fits: fn(&Candidate) -> bool| {
        let found = candidates.iter().find(|it| it.is_read_only && fits(it));
        if found.is_none() {
            http_probe
                .recorder
                .not_tested_all(rules, &format!("this needs a read-only tool that mirrors {kind}"));
        }
        found
    };
    let optional = candidates.iter().find(|it| it.is_read_only && it.is_optional);
    if let Some(any) = optional.or_else(|| pick(&[&NOT_EXPECTED], "an argument", |_| true)) {
        expect_acceptance(
            http_probe,
            &NOT_EXPECTED,
            "neither an argument nor its header",
            any,
            None,
            None,
        )
        .await;
    }
    if let Some(integer) = pick(&[&NUMERIC], "an integer", |it| it.value.is_i64()) {
        let (value, spelling) = (integer.value.clone(), format!("{}.0", integer.value));
        let probe = format!("{value} in the body and {spelling} in the header");
        expect_acceptance(http_probe, &NUMERIC, &probe, integer, Some(value), Some(&spelling))
            .await;
    }
    if let Some(string) =
        pick(&[&DECODED, &VALID_CHARACTERS], "a string", |it| it.value.is_string())
    {
        for (probe, value) in [
            ("a value correctly wrapped in base64", ACCENTED),
            ("a plain value that has only the opening base64 marker", "=?base64?mcpassay"),
        ] {
            expect_acceptance(http_probe, &DECODED, probe, string, Some(value.into()), None).await;
        }
        if compares == Some(true) {
            invalid_characters(http_probe, string).await;
        }
    }
}

/// A call that gives every mirrored argument and whose headers are accepted. It serves where the plain
/// call failed, perhaps for lack of a header that was not due.
async fn full_call(
    http_probe: &HttpProbe<'_>,
    mirrors: impl Fn(&Value) -> bool,
) -> Option<(String, Value)> {
    let tools = http_probe.tools();
    let tool = tools
        .iter()
        .find(|it| it.is_read_only && it.skip_reason.is_none() && mirrors(it.definition))?;
    let example = http_probe.arguments(tool.name, tool.definition).ok()?;
    let plain = [(tool.name.to_owned(), example.into_first())];
    let mut arguments = plain[0].1.clone();
    for candidate in candidates(http_probe, &plain) {
        let value = Some(candidate.value.clone());
        arguments =
            Candidate { arguments: &arguments, ..candidate }.with(value).params["arguments"].take();
    }
    let params = json!({"name": tool.name, "arguments": arguments});
    let answer =
        http_probe.send(RULES, |client| client.request("tools/call", params.clone())).await?;
    (answer.reply.is_ok() && answer.status() != Some(400))
        .then(|| (tool.name.to_owned(), arguments))
}

/// Read-only tools come first, and then arguments that the working call gave.
fn candidates<'a>(http_probe: &HttpProbe, calls: &'a [(String, Value)]) -> Vec<Candidate<'a>> {
    let tools: HashMap<_, _> =
        http_probe.tools().into_iter().map(|tool| (tool.name, tool)).collect();
    let mut found = Vec::new();
    for (name, arguments) in calls {
        let Some(tool) = tools.get(name.as_str()).filter(|_| found.len() < MAX_CANDIDATES) else {
            continue;
        };
        let schema = &tool.definition["inputSchema"];
        for parameter in mirrored_parameters(schema).into_iter().take(MAX_CANDIDATES) {
            let given = arguments.pointer(&parameter.pointer).filter(|value| !value.is_null());
            let parent =
                parameter.pointer.rsplit_once('/').and_then(|(it, _)| arguments.pointer(it));
            let property = schema.pointer(&parameter.pointer.replace('/', "/properties/"));
            let value =
                given.cloned().or_else(|| {
                    Some(http_probe.run.scratch_dir.arguments(&json!({
                "type": "object", "required": ["it"], "properties": {"it": property?},
            })).ok()?.value["it"].take())
                });
            let is_scalar =
                |value: &Value| value.is_string() || value.is_boolean() || value.is_i64();
            if let Some(value) =
                value.filter(|it| is_scalar(it) && parent.is_some_and(Value::is_object))
            {
                let (owner, key) = parameter.pointer.rsplit_once('/').unwrap_or_default();
                let required = schema.pointer(&(owner.replace('/', "/properties/") + "/required"));
                let is_optional =
                    !required.and_then(Value::as_array).is_some_and(|it| it.contains(&key.into()));
                let (is_read_only, is_given) = (tool.is_read_only, given.is_some());
                found.push(Candidate {
                    tool: name,
                    is_read_only,
                    arguments,
                    parameter,
                    value,
                    is_given,
                    is_optional,
                });
            }
        }
    }
    found.sort_by_key(|it| (!it.is_read_only, !it.is_given));
    found
}

/// The tool may well dislike the value, so anything but a complaint about headers passes.
async fn expect_acceptance(
    http_probe: &HttpProbe<'_>,
    rule: &'static Rule,
    probe: &str,
    candidate: &Candidate<'_>,
    value: Option<Value>,
    spelling: Option<&str>,
) {
    let (call, header) = (candidate.with(value), &candidate.parameter.header);
    let build = |client: &Client| {
        spelling.iter().fold(call.request(client), |it, text| it.header(header, text))
    };
    match http_probe.send(&[rule], build).await {
        Some(answer) if answer.reply.is_ok() => {
            let holds = answer.error_code() != Some(code::HEADER_MISMATCH);
            http_probe.recorder.check(rule, holds, || draft(probe, &answer, Some(header)));
        }
        Some(answer) => {
            http_probe.recorder.not_tested_all(&[rule], &format!("the server {}", answer.outcome()))
        }
        None => {}
    }
}

async fn invalid_characters(http_probe: &HttpProbe<'_>, candidate: &Candidate<'_>) {
    let header = &candidate.parameter.header;
    for (what, value, spelling) in [
        ("raw UTF-8", ACCENTED.into(), ACCENTED),
        ("broken base64", candidate.value.clone(), "=?base64?!?="),
    ] {
        let call = candidate.with(Some(value));
        let build = |client: &Client| call.request(client).header(header, spelling);
        if let Some(answer) = http_probe.send(&[&VALID_CHARACTERS], build).await {
            http_probe.recorder.check(&VALID_CHARACTERS, answer.status() == Some(400), || {
                draft(&format!("{what} in {header}"), &answer, Some(header))
            });
        }
    }
}
