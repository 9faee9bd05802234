//! Answers that a server did not hope for, in either era.

use std::sync::Arc;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::call_outcome::{self, FailureKind};
use mcpassay_engine::draft::named;
use mcpassay_engine::fixtures::ToolCall;
use mcpassay_engine::host::{
    ELICIT, LIST_ROOTS, MAX_TOOL_USES, QUESTIONS, ReplyMode, SAMPLE, ScriptedClient,
};
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Event, Exchange, Failure, code};

use super::{InputProbe, draft, outcome, play};
use crate::conformance::subscriptions::OVERTAKEN;

rules! {
    gate: CONFORMANCE;
    DECLINE: "elicit-decline-handled", Error, revision::ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#error-handling",
        expects: "A call ends in good order when the user declines or dismisses its elicitation.",
        why: "Users say no all the time, and such an answer has no `content` to read.",
        repair: "Look at `action` first. On `decline` or `cancel`, return a result that says what was left undone.",
    }
    VALIDATED: "elicit-answer-validated", Warning, revision::ELICITATION, ANY => {
        source: "2026-07-28/client/elicitation#form-mode-security",
        expects: "The answer to a form is checked against the schema that was sent.",
        why: "Not every host enforces the schema, so the tool acts on values that it never allowed.",
        repair: "Validate `content` as you would a tool's arguments, and ask again or fail if it does not fit.",
    }
    LOOP_BOUNDED: "sampling-loop-bounded", Warning, revision::SAMPLING_TOOLS, ANY => {
        source: "2026-07-28/client/sampling#security-considerations",
        expects: "A sampling loop ends, even if the model never stops calling tools.",
        why: "Each turn spends the user's tokens, and a confused model can go on for ever.",
        repair: "Count the turns, and on the last send `\"toolChoice\": {\"mode\": \"none\"}` to get a final answer.",
    }
    MISSING_ROOT: "roots-unavailable-tolerated", Warning, ALL, ANY => {
        source: "2026-07-28/client/roots#security-considerations",
        expects: "A call ends in good order when a root does not exist.",
        why: "Folders get moved and unmounted, and a remote server sees none of the client's.",
        repair: "Skip a root that cannot be opened, or say so in a result with `isError`.",
    }
    TIMES_OUT: "life-server-request-timeout", Warning, revision::SERVER_TIMEOUTS, ANY => {
        source: "2025-11-25/basic/lifecycle#timeouts",
        expects: "The server cancels a request of its own that goes unanswered for too long.",
        why: "The call behind it holds its resources for ever, and the host keeps a dead form on the screen.",
        repair: "Put a timeout on each request to the client. When it passes, send `notifications/cancelled` and fail the call.",
    }
}

/// `helped` is the same call with good answers.
pub async fn run(prober: &Prober<'_>, call: &ToolCall, helped: &InputProbe) {
    let has_asked = |method| helped.scripted_client.times_asked(method) > 0;
    if let Some(trouble) = trouble(&helped.exchange) {
        let reason = format!("even with good answers, the server {trouble}");
        return RULES.iter().for_each(|rule| prober.recorder.not_tested_since(rule, &reason));
    }
    if has_asked(ELICIT) {
        let _ = copes(prober, call, &DECLINE, ReplyMode::Declining, "the user declined").await
            && copes(prober, call, &DECLINE, ReplyMode::Dismissing, "the user cancelled").await;
        mistype(prober, call, helped).await;
    }
    if has_asked(LIST_ROOTS) {
        copes(prober, call, &MISSING_ROOT, ReplyMode::MissingRoot, "a root did not exist").await;
    }
    if has_asked(ELICIT) || has_asked(SAMPLE) {
        keep_waiting(prober, call).await;
    }
}

/// How a call ended, if that was by a crash, a hang or an unhandled exception.
fn trouble(exchange: &Exchange) -> Option<String> {
    let is_bad = match exchange.failure() {
        // Asking again and again is allowed.
        Some(Failure::OverLimit(_)) => false,
        Some(_) => !is_denied(exchange),
        None => {
            !is_success(exchange) && matches!(call_outcome::classify(exchange), FailureKind::Bug)
        }
    };
    is_bad.then(|| outcome(exchange))
}

async fn copes(
    prober: &Prober<'_>,
    call: &ToolCall,
    rule: &'static Rule,
    manner: ReplyMode,
    when: &str,
) -> bool {
    let Some(client) = prober.main(&[rule]).await else { return false };
    let InputProbe { exchange, scripted_client } = play(prober, &client, call, manner, None).await;
    if scripted_client.questions().is_empty() || is_denied(&exchange) {
        return false;
    }
    let trouble = trouble(&exchange);
    prober.recorder.check(rule, trouble.is_none(), || {
        // It became a MUST in 2026-07-28, and an error response is an ending of a kind.
        let is_mild = prober.revision.has(LEGACY) || exchange.reply.is_ok();
        draft(call, format!("when {when}, the server {}", outcome(&exchange)), &exchange)
            .at_most_if(is_mild, Severity::Warning)
    })
}

async fn mistype(prober: &Prober<'_>, call: &ToolCall, helped: &InputProbe) {
    let has_field =
        |(_, params): &(String, Value)| ScriptedClient::mistyped_field(params).is_some();
    let questions = helped.scripted_client.questions();
    if !is_success(&helped.exchange) || !questions.iter().any(has_field) {
        return;
    }
    let Some(client) = prober.main(&[&VALIDATED]).await else { return };
    let mut tap = client.tap();
    let InputProbe { exchange, scripted_client } =
        play(prober, &client, call, ReplyMode::Mistyping, None).await;
    let asked = scripted_client.questions();
    let mistake = asked.iter().find_map(|(_, params)| ScriptedClient::mistyped_field(params));
    let Some((field, value)) = mistake.filter(|_| !is_denied(&exchange)) else { return };
    // Words of rejection count without `isError`, unless the good answer got them too.
    let objects = |exchange| matches!(call_outcome::classify(exchange), FailureKind::Refused);
    let was_noticed = scripted_client.times_asked(ELICIT)
        > helped.scripted_client.times_asked(ELICIT)
        || !is_success(&exchange)
        || objects(&exchange) && !objects(&helped.exchange);
    prober.recorder.check(&VALIDATED, was_noticed && trouble(&exchange).is_none(), || {
        let (field, value) = (text::quote(&field), text::show(&value));
        let said =
            format!("given {value} for the field {field}, the server {}", outcome(&exchange));
        let answer = tap.so_far().into_iter().find_map(|event| match event {
            Event::Sent(sent) if sent.json["result"]["action"] == "accept" => Some(sent.evidence()),
            _ => None,
        });
        draft(call, said, &exchange).evidence(answer)
    });
}

/// Plays a model that calls a tool on every turn. A legacy call needs the `session` that declared tools.
pub async fn loop_on_tools(
    prober: &Prober<'_>,
    session: Option<&Client>,
    call: &ToolCall,
    helped: &InputProbe,
) {
    if helped.scripted_client.questions().iter().all(|(_, params)| params["tools"].get(0).is_none())
    {
        return;
    }
    let Some(main) = prober.main(&[&LOOP_BOUNDED]).await else { return };
    let client = session.unwrap_or(&main);
    let scripted_client = ScriptedClient::new(&prober.run.host, ReplyMode::UsingTools);
    let scripted_client =
        Arc::new(scripted_client.declaring(ScriptedClient::all_capabilities(prober.revision)));
    client.set_host(scripted_client.clone());
    // The client's usual limit on rounds is lower than a server's may be.
    let (first, mut rounds) = (call.params(), 0..MAX_TOOL_USES);
    let mut params = first.clone();
    let exchange = loop {
        let exchange = client.exchange(client.request("tools/call", params).probe()).await;
        match rounds.next().and_then(|_| client.retry(&first, exchange.result()?)) {
            Some(retry) => params = retry,
            None => break exchange,
        }
    };
    client.set_host(Arc::new(prober.run.host.clone()));
    prober.session.note_failure(&exchange).await;
    let is_endless = scripted_client.times_asked(SAMPLE) >= MAX_TOOL_USES;
    if is_endless || exchange.reply.is_ok() {
        prober.recorder.check(&LOOP_BOUNDED, !is_endless, || {
            let said = format!("the server was still sampling after {MAX_TOOL_USES} tool calls");
            FindingDraft::new(named("tool", &call.tool), &said)
                .evidence([exchange.sent.evidence(), Evidence::observed(said)])
        });
    }
}

async fn keep_waiting(prober: &Prober<'_>, call: &ToolCall) {
    let Some(timeout) = prober.run.plan.fixtures.input_timeout else {
        let reason = "give the time that the server waits for an answer under fixtures.input_timeout in mcpassay.yaml";
        return prober.recorder.not_tested_since(&TIMES_OUT, reason);
    };
    if !prober.is_first_time(&TIMES_OUT) {
        return;
    }
    let Some(client) = prober.main(&[&TIMES_OUT]).await else { return };
    let mut tap = client.tap();
    client.set_host(Arc::new(ScriptedClient::new(&prober.run.host, ReplyMode::Silent)));
    let wait_limit = timeout + timeout / 10 + OVERTAKEN;
    let request = client.request("tools/call", call.params()).probe();
    let pending = client.send(request.timeout(wait_limit * 2));
    let mut next = async |wait_limit, methods: &[&str]| {
        let pick = |event: &Event| match event {
            Event::Received(message) if methods.contains(&message.method()?) => {
                Some(message.clone())
            }
            _ => None,
        };
        tap.find(wait_limit, pick).await
    };
    let question = next(wait_limit, &QUESTIONS).await;
    if let Some(question) = &question {
        let is_cancelled = next(wait_limit, &["notifications/cancelled"]).await.is_some();
        prober.recorder.check(&TIMES_OUT, is_cancelled, || {
            let said = format!("no cancellation came in {}", text::duration(wait_limit));
            FindingDraft::server(format!(
                "we left a request of the server's unanswered, and {said}"
            ))
            .at(question, "/id")
            .evidence([Evidence::observed(said)])
        });
        if !is_cancelled {
            let error = json!({"code": code::INTERNAL_ERROR, "message": "Nobody answered."});
            let answer = json!({"jsonrpc": "2.0", "id": question.json()["id"], "error": error});
            client.send(client.message(answer)).within(OVERTAKEN).await;
        }
    }
    client.set_host(Arc::new(prober.run.host.clone()));
    pending.within(OVERTAKEN).await;
}
