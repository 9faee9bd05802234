//! The headers that repeat a modern request's version, method and name.

use mcpassay_engine::prelude::*;
use mcpassay_model::Revision;
use mcpassay_wire::http::{METHOD_HEADER, NAME_HEADER, VERSION_HEADER};
use mcpassay_wire::{Client, Exchange, List, Outgoing, code, meta};

use super::probe::{HttpProbe, draft};

pub const OTHER_VALUE: &str = "mcpassay-something-else";

rules! {
    gate: CONFORMANCE;
    VERSION_MATCHES: "header-version-matches-body", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#protocol-version-header",
        covers: ["header-version-matches-body", "header-version-required"],
        expects: "A request whose `MCP-Protocol-Version` is missing, or is not the version in `_meta`, gets status 400 and error -32020.",
        why: "Gateways trust the other headers only because of this one, and the code tells a client to fix its request rather than fall back.",
        repair: "When `_meta` names a version, require the same one in the header, before choosing how to serve the request.",
    }
    METHOD_REQUIRED: "header-method-required", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-validation",
        expects: "A request without `Mcp-Method` gets status 400 and error -32020.",
        why: "A gateway that limits or authorizes by this header is bypassed by leaving it out.",
        repair: "Require the header on every request, and reject with status 400 and error -32020.",
    }
    METHOD_MATCHES: "header-method-matches-body", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-validation",
        expects: "A request whose `Mcp-Method` is not its `method` gets status 400 and error -32020.",
        why: "A gateway would allow the method in the header while the server runs the one in the body.",
        repair: "Compare the two before dispatching, and reject with status 400 and error -32020.",
    }
    VALUES_EXACT: "header-values-case-sensitive", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#case-sensitivity",
        expects: "A mirrored header that differs from the body only in case is rejected.",
        why: "A gateway's rule for `tools/call` does not match `TOOLS/CALL`, so a change of case gets past it.",
        repair: "Compare header values with the body exactly, without folding case.",
    }
    NAMES_ANY_CASE: "header-names-case-insensitive", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#case-sensitivity",
        expects: "Header names are recognized however they are capitalized.",
        why: "HTTP libraries and proxies respell header names freely, so the server works with some clients only.",
        repair: "Look headers up through your HTTP library, not in a plain dictionary of the raw names.",
    }
    NAME_REQUIRED: "header-name-required", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-validation",
        expects: "A call, read or prompt request without `Mcp-Name` gets status 400 and error -32020.",
        why: "A gateway that guards single tools or resources by this header is bypassed by leaving it out.",
        repair: "Require the header on `tools/call`, `resources/read` and `prompts/get`.",
    }
    NAME_MATCHES: "header-name-matches-body", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-validation",
        expects: "A request whose `Mcp-Name` is not its `name` or `uri` gets status 400 and error -32020.",
        why: "A gateway would allow the tool in the header while the server runs the one in the body.",
        repair: "Compare the header with `params.name`, or `params.uri` for a read, and reject with status 400 and error -32020.",
    }
    NAME_DECODED: "header-name-base64-decoded", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#value-encoding",
        expects: "An `Mcp-Name` of the form `=?base64?...?=` is decoded before it is compared.",
        why: "Clients must send names and URIs outside ASCII in that form, so none of those could be used.",
        repair: "Strip the markers, decode the base64 as UTF-8, and compare that with the body.",
    }
    VALID_CHARACTERS: "header-invalid-characters", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/transports/streamable-http#server-validation",
        expects: "An `Mcp-Name` with raw bytes outside ASCII gets status 400.",
        why: "A gateway and the server may decode such bytes differently, and so see two different names.",
        repair: "Reject a mirrored header with anything but visible ASCII, spaces and tabs, using error -32020.",
    }
}

/// A correct request whose headers a probe then spoils.
pub struct SampleRequest {
    pub method: &'static str,
    pub params: Value,
}

impl SampleRequest {
    pub fn request(&self, client: &Client) -> Outgoing {
        client.request(self.method, self.params.clone())
    }

    /// Sends it with `header` set to `value` or left out, expecting a rejection. True if that came.
    pub async fn expect_rejection(
        &self,
        http_probe: &HttpProbe<'_>,
        rules: &[&'static Rule],
        header: &str,
        value: Option<&str>,
    ) -> Option<bool> {
        let spoil = |client: &Client| match value {
            Some(value) => self.request(client).header(header, value),
            None => self.request(client).without_header(header),
        };
        let (answer, rule) = (http_probe.send(rules, spoil).await?, rules.first()?);
        if is_rejected(&answer) {
            http_probe.recorder.pass(rule);
            return Some(true);
        }
        // Where the request has another problem too, a server may report either.
        let is_sole_fault = answer.has_worked()
            || http_probe
                .send(rules, |it| self.request(it))
                .await
                .is_some_and(|it| it.has_worked());
        let probe = match value {
            Some(value) => format!("{} with {header}: {value}, unlike its body", self.method),
            None => format!("{} without {header}", self.method),
        };
        let draft = draft(&probe, &answer, Some(header));
        http_probe.recorder.fail(rule, draft.at_most_if(!is_sole_fault, Severity::Warning));
        Some(false)
    }
}

/// A gateway may give the status without a JSON-RPC body.
fn is_rejected(answer: &Exchange) -> bool {
    answer.status() == Some(400)
        && answer.error_code().is_none_or(|code| code == code::HEADER_MISMATCH)
}

pub async fn run(http_probe: &HttpProbe<'_>) {
    version(http_probe).await;
    method(http_probe).await;
    names(http_probe).await;
    encoding(http_probe).await;
}

async fn version(http_probe: &HttpProbe<'_>) {
    type Change<'a> = &'a dyn Fn(Outgoing) -> Outgoing;
    let older = Revision::NEWEST_LEGACY.as_str();
    let probes: [(&str, bool, Change); 3] = [
        ("an older version in the header than in _meta", false, &|it| {
            it.header(VERSION_HEADER, older)
        }),
        ("an older version in _meta than in the header", false, &|it| {
            it.edit(|json| json["params"]["_meta"][meta::VERSION] = older.into())
        }),
        ("a request without MCP-Protocol-Version", true, &|it| it.without_header(VERSION_HEADER)),
    ];
    for (probe, is_missing, change) in probes {
        let Some(answer) = http_probe.vary(&[&VERSION_MATCHES], change).await else { continue };
        if is_rejected(&answer)
            || !is_missing && answer.error_code() == Some(code::UNSUPPORTED_VERSION)
        {
            http_probe.recorder.pass(&VERSION_MATCHES);
            continue;
        }
        // A server of both eras may go by the header, and take this for a request of the older one.
        let is_arguable =
            (is_missing || answer.status() == Some(400)) && http_probe.has_legacy().await;
        let draft = draft(probe, &answer, Some(VERSION_HEADER));
        http_probe
            .recorder
            .fail(&VERSION_MATCHES, draft.at_most_if(is_arguable, Severity::Warning));
    }
}

async fn method(http_probe: &HttpProbe<'_>) {
    let all = [&METHOD_REQUIRED, &METHOD_MATCHES, &VALUES_EXACT, &NAMES_ANY_CASE];
    let Some(control) = http_probe.control(&all).await else { return };
    let (method, other) = match List::of_method(control.sent.method()) {
        Some(list) => (list.method(), "server/discover"),
        None => ("server/discover", "tools/list"),
    };
    let plain = SampleRequest { method, params: Value::Null };
    plain.expect_rejection(http_probe, &[&METHOD_REQUIRED], METHOD_HEADER, None).await;
    let rules = [&METHOD_MATCHES, &VALUES_EXACT];
    if plain.expect_rejection(http_probe, &rules, METHOD_HEADER, Some(other)).await == Some(true) {
        plain
            .expect_rejection(
                http_probe,
                &[&VALUES_EXACT],
                METHOD_HEADER,
                Some(&method.to_uppercase()),
            )
            .await;
    }
    if let Some(answer) = http_probe.vary(&[&NAMES_ANY_CASE], Outgoing::upper_case_headers).await {
        http_probe.recorder.check(&NAMES_ANY_CASE, answer.result().is_some(), || {
            draft("a request with header names in capitals, as in MCP-METHOD", &answer, None)
        });
    }
}

/// Each of the three methods is tried, since each may have its own check.
async fn names(http_probe: &HttpProbe<'_>) {
    if http_probe.control(&[&NAME_REQUIRED, &NAME_MATCHES]).await.is_none() {
        return;
    }
    let first = |list: List, is_usable: fn(&Value) -> bool| {
        let entry = http_probe.listings.entries(list).iter().find(|entry| is_usable(entry))?;
        Some(json!({list.key(): entry[list.key()].as_str()?}))
    };
    let needs_nothing = |prompt: &Value| {
        prompt["arguments"].as_array().into_iter().flatten().all(|it| it["required"] != true)
    };
    let real = [
        ("tools/call", http_probe.harmless_call()),
        ("resources/read", first(List::Resources, |_| true)),
        ("prompts/get", first(List::Prompts, needs_nothing)),
    ];
    let mut samples: Vec<_> = real
        .into_iter()
        .filter_map(|(method, params)| Some(SampleRequest { method, params: params? }))
        .collect();
    if samples.is_empty() {
        samples
            .extend(invented(http_probe, "", &[&NAME_REQUIRED, &NAME_MATCHES]).map(|(it, _)| it));
    }
    for (rule, value) in [(&NAME_REQUIRED, None), (&NAME_MATCHES, Some(OTHER_VALUE))] {
        for sample in &samples {
            if sample.expect_rejection(http_probe, &[rule], NAME_HEADER, value).await != Some(true)
            {
                break;
            }
        }
    }
}

async fn encoding(http_probe: &HttpProbe<'_>) {
    let rules = &[&NAME_DECODED, &VALID_CHARACTERS];
    let (Some((plain, _)), Some((accented, name))) =
        (invented(http_probe, "", rules), invented(http_probe, "-é", rules))
    else {
        return;
    };
    let Some(wrapped) = http_probe.send(rules, |it| accented.request(it)).await else { return };
    let is_mismatch = |it: &Exchange| it.error_code() == Some(code::HEADER_MISMATCH);
    if !is_mismatch(&wrapped) {
        http_probe.recorder.pass(&NAME_DECODED);
    } else if http_probe
        .send(rules, |it| plain.request(it))
        .await
        .is_some_and(|it| !is_mismatch(&it))
    {
        http_probe.recorder.fail(
            &NAME_DECODED,
            draft("a name correctly wrapped in base64", &wrapped, Some(NAME_HEADER)),
        );
    } else {
        http_probe
            .recorder
            .not_tested_all(&[&NAME_DECODED], "the server gives error -32020 for any unknown name");
    }

    let rules = &[&VALID_CHARACTERS];
    let Some(raw) =
        http_probe.send(rules, |it| accented.request(it).header(NAME_HEADER, &name)).await
    else {
        return;
    };
    if is_rejected(&raw) || raw.status() == Some(400) && raw.error_code() != wrapped.error_code() {
        return http_probe.recorder.pass(&VALID_CHARACTERS);
    }
    match http_probe.send(rules, |it| plain.request(it).header(NAME_HEADER, OTHER_VALUE)).await {
        Some(differing) if is_rejected(&differing) => http_probe
            .recorder
            .fail(&VALID_CHARACTERS, draft("raw UTF-8 in Mcp-Name", &raw, Some(NAME_HEADER))),
        Some(_) => http_probe.recorder.not_tested_all(
            rules,
            "the server does not check Mcp-Name on a request for an unknown name",
        ),
        None => {}
    }
}

/// A request for something that does not exist, and that thing's name.
fn invented(
    http_probe: &HttpProbe,
    suffix: &str,
    rules: &[&'static Rule],
) -> Option<(SampleRequest, String)> {
    let kinds = [
        (List::Tools, "tools/call", "mcpassay-no-such-tool"),
        (List::Prompts, "prompts/get", "mcpassay-no-such-prompt"),
        (List::Resources, "resources/read", "mcpassay:no-such-resource"),
    ];
    let found = kinds.into_iter().find(|(list, _, name)| {
        let is_barred =
            *list == List::Tools && http_probe.run.plan.calls.skip_reason_if_named(name).is_some();
        !is_barred && !http_probe.listings.entries(*list).is_empty()
    });
    let Some((list, method, name)) = found else {
        http_probe
            .recorder
            .not_tested_all(rules, "this needs a resource, a prompt, or leave to call tools");
        return None;
    };
    let name = format!("{name}{suffix}");
    Some((SampleRequest { method, params: json!({list.key(): name}) }, name))
}
