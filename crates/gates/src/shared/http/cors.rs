//! Whether a server that welcomes browsers also lets them use the protocol's headers.

use mcpassay_engine::prelude::*;
use mcpassay_wire::http::{
    METHOD_HEADER, Method, NAME_HEADER, Response, SESSION_HEADER, VERSION_HEADER,
};
use mcpassay_wire::{Client, Closing};

use super::probe::HttpProbe;

const ALLOW_HEADERS: &str = "access-control-allow-headers";
const EXPOSE_HEADERS: &str = "access-control-expose-headers";

rules! {
    gate: CONFORMANCE;
    CORS_HEADERS: "http-cors-mcp-headers", Warning, ALL, HTTP => {
        source: "https://fetch.spec.whatwg.org/#http-cors-protocol",
        covers: [],
        expects: "A server that answers CORS preflights allows the MCP headers, and exposes its session id.",
        why: "The browser otherwise blocks the request or hides the id, so the server works everywhere but in web clients.",
        repair: "List `Content-Type`, `MCP-Protocol-Version`, `Mcp-Method`, `Mcp-Name` and `Mcp-Session-Id` in `Access-Control-Allow-Headers`, and the last in `Access-Control-Expose-Headers`.",
    }
}

pub async fn run(http_probe: &HttpProbe<'_>) {
    let rules = &[&CORS_HEADERS];
    let control = http_probe.control(rules).await;
    let Some(head) = control.and_then(|control| control.sent.http.as_ref()) else { return };
    let origin = head.url.origin().ascii_serialization();
    let mut needed = vec!["content-type", VERSION_HEADER, SESSION_HEADER, METHOD_HEADER];
    needed.retain(|name| head.headers.bytes(name).is_some());
    needed.extend(http_probe.revision.has(MODERN).then_some(NAME_HEADER));

    let preflight = |client: &Client| {
        let names = head.headers.0.iter().map(|(name, _)| name).filter(|name| *name != "host");
        names
            .fold(client.bodiless(Method::OPTIONS), |it, name| it.without_header(name))
            .header("origin", &origin)
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", needed.join(","))
    };
    let Some(answer) = http_probe.send_even_if_denied(rules, preflight).await else { return };
    let Some(response) = answer.response.as_ref().filter(|response| welcomes_browsers(response))
    else {
        return http_probe.recorder.not_applicable_all(
            rules,
            "the server does not answer a CORS preflight from its own origin",
        );
    };
    let missing: Vec<_> =
        needed.iter().copied().filter(|name| !lists(response, ALLOW_HEADERS, name)).collect();
    http_probe.recorder.check(&CORS_HEADERS, missing.is_empty(), || {
        FindingDraft::server(format!(
            "the answer to a CORS preflight does not allow {}",
            missing.join(", ")
        ))
        .proof(|| answer.http_evidence(Some(ALLOW_HEADERS)))
    });
    if needed.contains(&SESSION_HEADER) {
        exposure(http_probe, &origin).await;
    }
}

async fn exposure(http_probe: &HttpProbe<'_>, origin: &str) {
    let opening = http_probe.run.server.open_with(
        http_probe.revision,
        |_| (),
        |it| it.header("origin", origin),
    );
    let Ok(client) = opening.await else { return };
    if let Some(opener) = &client.opening().exchange
        && let Some(response) = &opener.response
    {
        http_probe.recorder.check(
            &CORS_HEADERS,
            lists(response, EXPOSE_HEADERS, SESSION_HEADER),
            || {
                FindingDraft::server(
                    "the answer to initialize does not expose Mcp-Session-Id to a browser",
                )
                .cause("expose")
                .proof(|| opener.http_evidence(Some(SESSION_HEADER)))
            },
        );
    }
    client.close(Closing::Brief).await;
}

fn welcomes_browsers(response: &Response) -> bool {
    response.is_success() && response.headers.bytes("access-control-allow-origin").is_some()
}

fn lists(response: &Response, header: &str, name: &str) -> bool {
    let values = response.headers.0.iter().filter(|(each, _)| each == header);
    let mut items = values.flat_map(|(_, value)| value.split(|byte| *byte == b','));
    items.any(|item| {
        item.trim_ascii() == b"*" || item.trim_ascii().eq_ignore_ascii_case(name.as_bytes())
    })
}
