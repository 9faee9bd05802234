//! The plainest requests: a ping, and a method that does not exist.

use mcpassay_engine::passive::envelope::ID_ECHOED;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::code;

use crate::shared::http::statuses::UNKNOWN_404;

pub const UNKNOWN_METHOD_NAME: &str = "mcpassay/no-such-method";

rules! {
    gate: CONFORMANCE;
    PING: "life-ping-answered", Error, LEGACY, ANY => {
        source: "2025-11-25/basic/utilities/ping#behavior-requirements",
        expects: "A `ping` is answered promptly with an empty result.",
        why: "Hosts ping to see whether a server is alive, and drop one that fails to answer.",
        repair: "Answer `ping` with `{}` at any time, even before `initialize`.",
    }
    UNKNOWN_METHOD: "rpc-unknown-method-errors", Error, ALL, ANY => {
        source: "2026-07-28/basic/index#messages",
        expects: "A request for a method that does not exist gets an error response.",
        why: "Newer clients try newer methods. They wait out a timeout on silence, and take a result for support.",
        repair: "Give the dispatcher a default case that answers with error -32601.",
    }
    UNKNOWN_METHOD_CODE: "rpc-unknown-method-code", Warning, ALL, ANY => {
        source: "2026-07-28/basic/index#error-codes",
        expects: "The error for a method that does not exist has the code -32601.",
        why: "That code is how a client tells a missing feature from a failure.",
        repair: "Answer an unknown method with error -32601.",
    }
}

pub async fn run(prober: &Prober<'_>) {
    let recorder = &prober.recorder;
    if let Some(client) = prober.main(&[&PING]).await {
        let ping = prober.ask(&client, client.request("ping", Value::Null)).await;
        let is_empty = ping
            .result()
            .and_then(Value::as_object)
            .is_some_and(|result| result.keys().all(|key| key == "_meta"));
        recorder.check(&PING, is_empty, || {
            let what = if ping.result().is_some() {
                "answered with a result that is not empty".to_owned()
            } else {
                ping.outcome()
            };
            FindingDraft::new("ping", format!("the server {what}")).exchange(&ping, "/result")
        });
    }

    if let Some(client) = prober.main(&[&UNKNOWN_METHOD, &UNKNOWN_METHOD_CODE, &ID_ECHOED]).await {
        let unknown = prober.ask(&client, client.request(UNKNOWN_METHOD_NAME, Value::Null)).await;
        let draft = |pointer| {
            FindingDraft::server(format!(
                "asked for an unknown method, the server {}",
                unknown.outcome()
            ))
            .exchange(&unknown, pointer)
        };
        if !recorder.check(&UNKNOWN_METHOD, unknown.error().is_some(), || draft("/result")) {
            return;
        }
        match unknown.error_code() {
            Some(code::METHOD_NOT_FOUND) => recorder.pass(&UNKNOWN_METHOD_CODE),
            Some(_) if !recorder.wants(&UNKNOWN_404) => {
                recorder.fail(&UNKNOWN_METHOD_CODE, draft("/error/code"))
            }
            _ => recorder.not_tested(&UNKNOWN_METHOD_CODE, "another rule reports the code"),
        }
    }
}
