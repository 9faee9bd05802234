//! Request ids other than small positive numbers. The passive rules check how most of them are echoed.

use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::envelope::ID_ECHOED;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Exchange, Failure, Outgoing};

/// The first integer that a double cannot hold.
const BEYOND_DOUBLES: u64 = (1 << 53) + 1;
/// Characters of two, three and four bytes.
const ACCENTED: &str = "é東🙂";
const ACCENTED_ESCAPED: &str = r"\u00e9\u6771\ud83d\ude42";

rules! {
    gate: CONFORMANCE;
    ANY_ID: "rpc-any-id-accepted", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#requests",
        covers: [],
        expects: "A request is served whichever string or integer its id is.",
        why: "Clients choose their own ids. The official TypeScript client starts at 0, and others send UUIDs or timestamps.",
        repair: "Test whether `id` is present, not whether it is truthy, and keep it as the JSON value that it came as.",
    }
    LARGE_ID: "rpc-large-id-exact", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#result-responses",
        covers: [],
        expects: "An integer id above 2^53 comes back digit for digit.",
        why: "A client that draws 64-bit ids cannot match a rounded one to its request, and waits until it times out.",
        repair: "Do not pass the id through a floating-point number. In JavaScript, keep its source text with a `JSON.parse` reviver.",
    }
    READS_UTF8: "rpc-reads-utf8", Error, ALL, ANY => {
        source: "2026-07-28/basic/transports/index#messages",
        covers: [],
        expects: "The server reads its input as UTF-8.",
        why: "Hosts send accents, CJK text and emoji unescaped, so tools get garbled arguments or the request is lost.",
        repair: "Decode input as UTF-8 whatever the locale. In Python, read `sys.stdin.buffer`.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    ordinary(prober).await;
    accented(prober).await;
    large(prober).await;
}

fn with_id(prober: &Prober, client: &Client, id: impl Into<Value>) -> Outgoing {
    prober.heartbeat(client).edit(|json| json["id"] = id.into())
}

fn is_echoed(exchange: &Exchange) -> bool {
    exchange.message().is_some_and(|reply| reply.json().get("id") == exchange.sent.id())
}

/// What the server did with the id, to complete a sentence that begins "the server".
fn outcome(exchange: &Exchange) -> String {
    match exchange.message() {
        Some(reply) if exchange.result().is_some() => {
            format!("answered with the id {}", text::show(&reply.json()["id"]))
        }
        _ => exchange.outcome(),
    }
}

async fn ordinary(prober: &Prober<'_>) {
    // Zero comes last, since a server that makes numbers of strings tends to answer them with 0.
    let ids = [
        ("string", json!("mcpassay-7f3a")),
        ("string", json!("900001")),
        ("large", json!(1_767_225_600_123_u64)),
        ("negative", json!(-7)),
        ("zero", json!(0)),
    ];
    let mut failed_kind = None;
    for (kind, id) in ids {
        if failed_kind == Some(kind) {
            continue;
        }
        let Some(client) = prober.main(&[&ANY_ID, &ID_ECHOED]).await else { return };
        let exchange = prober.ask(&client, with_id(prober, &client, id.clone())).await;
        if exchange.result().is_some() {
            prober.recorder.pass(&ANY_ID);
            continue;
        }
        let Some(client) = prober.main(&[&ANY_ID]).await else { continue };
        let usual = prober.ask(&client, prober.heartbeat(&client)).await;
        let is_alike = usual.reply.is_err() || usual.error().is_some() && is_echoed(&exchange);
        if is_denied(&exchange) || is_alike {
            prober.recorder.not_tested(&ANY_ID, "the probe's request fails with any id");
            continue;
        }
        let message = format!("sent a request with the id {id}, the server {}", exchange.outcome());
        let draft = FindingDraft::server(message).cause(kind).exchange(&exchange, "/error");
        prober.fail_as_unanswered_or(&ANY_ID, &exchange, draft);
        failed_kind = Some(kind);
    }
}

/// An id is the one piece of text that every server must send back, so no tool is needed.
async fn accented(prober: &Prober<'_>) {
    let Some(client) = prober.scratch(&[&READS_UTF8]).await else { return };
    let raw = prober.ask(&client, with_id(prober, &client, format!("raw-{ACCENTED}"))).await;
    if is_echoed(&raw) && raw.result().is_some() {
        return prober.recorder.pass(&READS_UTF8);
    }
    let Some(client) = prober.scratch(&[&READS_UTF8]).await else { return };
    let request = with_id(prober, &client, format!("escaped-{ACCENTED}"));
    let bytes = request.json.to_string().replace(ACCENTED, ACCENTED_ESCAPED);
    let escaped = prober.ask(&client, request.bytes(bytes)).await;
    if is_denied(&raw) || !is_echoed(&escaped) || escaped.result().is_none() {
        return prober.recorder.not_tested(&READS_UTF8, "the probe fails with \\u escapes too");
    }
    let message = format!(
        "sent {ACCENTED} as plain UTF-8 in an id, the server {}; as \\u escapes it comes back intact",
        outcome(&raw)
    );
    let is_implied = !prober.revision.has(revision::UTF8_REQUIRED);
    let draft = FindingDraft::server(message).exchange(&raw, "/id");
    prober.recorder.fail(&READS_UTF8, draft.at_most_if(is_implied, Severity::Warning));
}

async fn large(prober: &Prober<'_>) {
    let Some(client) = prober.scratch(&[&LARGE_ID]).await else { return };
    let exchange =
        prober.send_optional(&client, with_id(prober, &client, BEYOND_DOUBLES)).await.exchange;
    if is_denied(&exchange) {
        return prober.recorder.not_tested(&LARGE_ID, "the probe was denied by a gateway");
    }
    if exchange.message().is_some_and(|reply| reply.json()["id"].is_string()) {
        return prober.recorder.not_tested(&LARGE_ID, "the server turns integer ids into strings");
    }
    prober.recorder.check(&LARGE_ID, is_echoed(&exchange), || {
        let is_ignored = matches!(exchange.failure(), Some(Failure::TimedOut { .. }));
        let what =
            if is_ignored { "answered only later requests".to_owned() } else { outcome(&exchange) };
        // The official TypeScript SDK turns such a request away, which at least misleads nobody.
        let is_turned_away = exchange.result().is_none() && client.failure().is_none();
        FindingDraft::server(format!(
            "sent a request with the id {BEYOND_DOUBLES}, the server {what}"
        ))
        .exchange(&exchange, "/id")
        .at_most_if(is_turned_away, Severity::Note)
    });
}
