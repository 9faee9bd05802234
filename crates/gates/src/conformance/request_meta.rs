//! What a modern server demands of a request's `_meta`, and what it must not depend on.

use mcpassay_engine::declare::HTTP;
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_model::Revision;
use mcpassay_wire::{Client, Exchange, List, Outgoing, code, meta};

/// A longer list of tools is not fetched twice more only to be compared.
const MAX_COMPARED: usize = 1000;

rules! {
    gate: CONFORMANCE;
    REQUIRED: "meta-required-fields-enforced", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "A request whose `_meta` lacks the protocol version or the client's capabilities gets error -32602.",
        why: "A server that serves it is guessing what the client understands, and hides the client's bug until it meets another server.",
        repair: "Before dispatching, check that `_meta` has both keys, and answer -32602 if it does not.",
    }
    REQUIRED_STATUS: "meta-required-fields-http-400", Error, MODERN, HTTP => {
        source: "2026-07-28/basic/index#meta",
        expects: "The rejection of a request with an incomplete `_meta` has HTTP status 400.",
        why: "Gateways and metrics read only the status, and count the malformed request as served.",
        repair: "Check `_meta` before starting the response, and send the error with status 400.",
    }
    INFO_OPTIONAL: "meta-client-info-optional", Error, MODERN, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "A request without `clientInfo` is served like any other.",
        why: "The key is optional, so a client that prefers not to name itself cannot use the server at all.",
        repair: "Require only the protocol version and the client's capabilities.",
    }
    INFO_IGNORED: "meta-client-info-no-effect", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/index#meta",
        expects: "Discovery and the list of tools are the same whatever name the client gives.",
        why: "Any client can claim any name, and a shared cache hands one client's answer to the next.",
        repair: "Decide by the client's capabilities or credentials, and use `clientInfo` only in logs.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    without_client_info(prober).await;
    under_another_name(prober).await;
    without_required_keys(prober).await;
}

fn without(outgoing: Outgoing, key: &str) -> Outgoing {
    outgoing.edit(|json| {
        json["params"]["_meta"].as_object_mut().and_then(|meta| meta.shift_remove(key));
    })
}

async fn without_client_info(prober: &Prober<'_>) {
    let Some(client) = prober.main(&[&INFO_OPTIONAL]).await else { return };
    let request = without(prober.plain(&client, Value::Null), meta::CLIENT_INFO);
    let nameless = prober.ask(&client, request).await;
    if nameless.result().is_some() {
        return prober.recorder.pass(&INFO_OPTIONAL);
    }
    let Some(client) = prober.main(&[&INFO_OPTIONAL]).await else { return };
    if !is_denied(&nameless) && prober.control(&client, &[&INFO_OPTIONAL]).await.is_some() {
        let message = format!("with clientInfo left out, the server {}", nameless.outcome());
        prober
            .recorder
            .fail(&INFO_OPTIONAL, FindingDraft::server(message).exchange(&nameless, "/error"));
    }
}

async fn under_another_name(prober: &Prober<'_>) {
    let Some(client) = prober.main(&[&INFO_IGNORED]).await else { return };
    let has_few_tools = (1..=MAX_COMPARED).contains(&prober.listings.entries(List::Tools).len());
    let tools = has_few_tools.then_some((List::Tools.method(), &["tools"][..]));
    let discovery = ("server/discover", &["capabilities", "instructions", "supportedVersions"][..]);
    for (method, members) in [discovery].into_iter().chain(tools) {
        let difference = |one: &Exchange, other: &Exchange| {
            let (one, other) = (one.result()?, other.result()?);
            members.iter().find(|member| one[**member] != other[**member])
        };
        let (ours, theirs) = ask_under_both_names(prober, &client, method).await;
        let Some(member) = difference(&ours, &theirs) else {
            if ours.result().and(theirs.result()).is_some() {
                prober.recorder.pass(&INFO_IGNORED);
            }
            continue;
        };
        // An answer that merely changes with time does not change back.
        let (ours_again, theirs_again) = ask_under_both_names(prober, &client, method).await;
        let follows_name = ours_again.result().and(theirs_again.result()).is_some()
            && difference(&ours, &ours_again).or(difference(&theirs, &theirs_again)).is_none();
        prober.recorder.check(&INFO_IGNORED, !follows_name, || {
            let pointer = format!("/result/{member}");
            FindingDraft::new(method, format!("/{member} changes with the name in clientInfo"))
                .exchange(&ours, &pointer)
                .exchange(&theirs, pointer)
        });
    }
}

async fn ask_under_both_names(
    prober: &Prober<'_>,
    client: &Client,
    method: &str,
) -> (Exchange, Exchange) {
    let renamed =
        json!({"_meta": {meta::CLIENT_INFO: {"name": "another-client", "version": "0.0.1"}}});
    let ours = prober.ask(client, client.request(method, Value::Null)).await;
    (ours, prober.ask(client, client.request(method, renamed)).await)
}

async fn without_required_keys(prober: &Prober<'_>) {
    let (recorder, rules) = (&prober.recorder, [&REQUIRED, &REQUIRED_STATUS]);
    let Some(client) = prober.scratch(&rules).await else { return };
    if prober.control(&client, &rules).await.is_none() {
        return;
    }
    let request = || prober.plain(&client, Value::Null);
    let rejection = prober.ask(&client, without(request(), meta::CLIENT_CAPABILITIES)).await;
    if is_denied(&rejection) {
        return rules
            .iter()
            .for_each(|rule| recorder.not_tested(rule, "the probe was denied by a gateway"));
    }
    let is_enforced =
        recorder.check(&REQUIRED, rejection.error_code() == Some(code::INVALID_PARAMS), || {
            lacking("clientCapabilities", &rejection)
        });
    if let Some(status) = rejection.status().filter(|_| rejection.error().is_some()) {
        recorder.check(&REQUIRED_STATUS, status == 400, || {
            let message =
                format!("a request without clientCapabilities was rejected with HTTP {status}");
            FindingDraft::server(message).evidence(rejection.http_evidence(None))
        });
    }
    if !is_enforced || !recorder.wants(&REQUIRED) {
        return;
    }

    // A server of both eras may take these two for legacy requests, and reject or serve them as such.
    let is_dual = (prober.opening.supported_versions.iter())
        .any(|version| version.as_str() <= Revision::NEWEST_LEGACY.as_str());
    let bare = request().edit(|json| json["params"] = json!({}));
    for (what, request) in [("protocolVersion", without(request(), meta::VERSION)), ("_meta", bare)]
    {
        let exchange = prober.ask(&client, request).await;
        let is_served = exchange.result().is_some_and(|result| result.get("resultType").is_some());
        if is_served && !is_dual || client.failure().is_some() {
            return recorder.fail(&REQUIRED, lacking(what, &exchange));
        }
    }
}

fn lacking<'a>(what: &str, exchange: &'a Exchange) -> FindingDraft<'a> {
    let pointer = if exchange.result().is_some() { "/result" } else { "/error/code" };
    FindingDraft::server(format!("with {what} left out, the server {}", exchange.outcome()))
        .exchange(exchange, pointer)
}
