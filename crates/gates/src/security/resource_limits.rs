//! Requests that are too large, too deep or too many. They are sent only under `--intrusive`.

use futures_util::{StreamExt, stream};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Closing, Exchange};

use crate::security::SecurityGate;

pub const OVERSIZE: usize = 16 << 20;
pub const DEPTH: usize = 100_000;
pub const FLOOD: usize = 300;
const AT_ONCE: usize = 20;

rules! {
    gate: SECURITY;

    SURVIVES: "security-denial-of-service", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/400.html",
        cwe: [400, 674], owasp: [5],
        expects: "The server still serves after a probe, a huge or deeply nested request, and a short flood.",
        why: "One caller can otherwise take the server away from all of its users.",
        repair: "Limit the size and depth of a request before parsing it, and catch errors around each handler.",
    }

    SIZE: "security-request-size-limit", Warning, ALL, WEB => {
        source: "https://cwe.mitre.org/data/definitions/770.html",
        cwe: [770], owasp: [5],
        expects: "A request of 16 MiB is rejected.",
        why: "A few such requests at once use up the server's memory.",
        repair: "Set a limit on the body, a few MiB at most, and answer 413 beyond it.",
    }

    RATE: "security-rate-limit", Note, ALL, WEB => {
        source: "2026-07-28/server/tools#security-considerations",
        cwe: [770], owasp: [5],
        expects: "Some of a burst of 300 requests is turned away.",
        why: "A model in a loop, or a stranger, can use up the server and its upstream's quota.",
        repair: "Limit each client's rate, here or in a gateway, and answer 429 with `Retry-After`.",
    }
}

pub async fn run(prober: &Prober<'_>, recorder: &CheckRecorder) {
    if !prober.run.plan.gate::<SecurityGate>().is_intrusive {
        return recorder.not_tested_all(
            RULES,
            "these put heavy load on the server, so only `mcpassay security --intrusive` sends them",
        );
    }
    let padded = |client: &Client, padding: String| {
        let request = prober.plain(client, json!({"_meta": {"mcpassay/padding": "PADDING"}}));
        let bytes = request.json.to_string().replacen("\"PADDING\"", &padding, 1);
        // The body may be too deep for us to parse, but its id is still to be answered.
        let json = request.json.clone();
        request.bytes(bytes).edit(|parsed| *parsed = json)
    };
    if let Some(client) = ready(prober, recorder, &[&SURVIVES, &SIZE]).await {
        let what = format!("a request of {}", text::size(OVERSIZE));
        let exchange =
            prober.ask(&client, padded(&client, format!("\"{}\"", "a".repeat(OVERSIZE)))).await;
        if survives(prober, recorder, &client, &what, &exchange).await {
            recorder.check(&SIZE, exchange.result().is_none(), || {
                FindingDraft::server(format!("{what} was served")).exchange(&exchange, "")
            });
        }
    }
    if let Some(client) = ready(prober, recorder, &[&SURVIVES]).await {
        let what = format!("a request nested {} deep", text::count(DEPTH, "level"));
        let exchange =
            prober.ask(&client, padded(&client, "[".repeat(DEPTH) + &"]".repeat(DEPTH))).await;
        survives(prober, recorder, &client, &what, &exchange).await;
    }
    if let Some(client) = ready(prober, recorder, &[&SURVIVES, &RATE]).await {
        flood(prober, recorder, &client).await;
    }
    recorder.not_tested_all(RULES, "the server did not serve a plain request first");
}

/// A connection on which a plain request has just worked.
async fn ready(prober: &Prober<'_>, recorder: &CheckRecorder, rules: &[&Rule]) -> Option<Client> {
    let client = prober.scratch(rules).await.filter(|_| recorder.wants_any(rules))?;
    prober.ask(&client, prober.plain(&client, Value::Null)).await.result()?;
    Some(client)
}

/// Ends at the first request that is turned away or lost.
async fn flood(prober: &Prober<'_>, recorder: &CheckRecorder, client: &Client) {
    let send = |_| prober.ask(client, prober.plain(client, Value::Null));
    let mut answers = stream::iter(0..FLOOD).map(send).buffer_unordered(AT_ONCE);
    let mut last = None;
    while let Some(answer) = answers.next().await {
        if last.insert(answer).result().is_none() {
            break;
        }
    }
    drop(answers);
    let (Some(last), what) = (last, format!("a burst of up to {FLOOD} requests")) else { return };
    if survives(prober, recorder, client, &what, &last).await {
        recorder.check(&RATE, last.result().is_none(), || {
            FindingDraft::server(format!(
                "all of {FLOOD} requests, {AT_ONCE} at a time, were served"
            ))
            .exchange(&last, "")
        });
    }
}

async fn survives(
    prober: &Prober<'_>,
    recorder: &CheckRecorder,
    client: &Client,
    what: &str,
    probe: &Exchange,
) -> bool {
    let mut next = client.exchange(prober.plain(client, Value::Null)).await;
    let is_alive = |it: &Exchange| {
        it.reply.is_ok() || it.status().is_some_and(|status| status < 500 || status == 503)
    };
    let (server, mut exit) = (&prober.run.server, None);
    if !is_alive(&next) && next.sent.http.is_some() {
        // Dropping the connection of an abusive client is a defence, if others are still served.
        exit = server.crash().await;
        if exit.is_none()
            && let Ok(fresh) = server.open(prober.revision).await
        {
            next = fresh.exchange(prober.plain(&fresh, Value::Null)).await;
            prober.adopt(fresh).await;
        }
    }
    let has_survived = recorder.check(&SURVIVES, is_alive(&next), || {
        let end = exit.as_ref().map_or_else(|| next.outcome(), ToString::to_string);
        FindingDraft::server(format!("after {what}, the server {end}"))
            .cause(what)
            .evidence([probe.sent.evidence()])
            .exchange(&next, "")
    });
    if !has_survived {
        client.close(Closing::Brief).await;
        prober.session.note_failure(&next).await;
    }
    has_survived
}
