//! Calls that ask for input, met by clients that are able, bare, unwilling or mistaken.

mod answers;
mod rounds;
mod state;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use mcpassay_wire::{Client, Closing, Exchange, List, code};

use super::Prober;
use crate::call_outcome;
use crate::fault::named;
use crate::fixtures::{Role, ToolCall};
use crate::habits::is_success;
use crate::host::{Manner, Performer};
use crate::passive::asking::rounds::MISSING_CAPABILITY;
use crate::passive::asking::{self, elicitation, forms, sampling};
use crate::passive::initiative::{CAPABILITIES_KEPT, CAPABILITIES_KEPT_EARLY};
use crate::prelude::*;
use crate::survey::is_denied;

pub use self::{
    answers::RULES as ANSWER_RULES, rounds::RULES as ROUND_RULES, state::RULES as STATE_RULES,
};

/// A call that may be repeated, with its forms accepted.
struct Asker {
    call: ToolCall,
    is_read_only: bool,
}

/// One call, played through to its end.
struct Scene {
    exchange: Exchange,
    performer: Arc<Performer>,
}

pub async fn run(prober: &Prober<'_>) {
    state::redeem_twice(prober).await;
    let probed =
        [ANSWER_RULES, ROUND_RULES, &[&state::INTEGRITY, &state::BOUND, &state::EXPIRES]].concat();
    let fixtures = prober.tool_fixtures(Role::Input, &probed);
    let watched =
        [asking::RULES, asking::rounds::RULES, elicitation::RULES, forms::RULES, sampling::RULES];
    if !prober.wants(
        &[probed.clone(), watched.concat(), vec![&CAPABILITIES_KEPT, &CAPABILITIES_KEPT_EARLY]]
            .concat(),
    ) {
        return;
    }
    for rule in probed.iter().filter(|_| !fixtures.is_empty()) {
        prober.sheet.not_tested(rule, "no call under fixtures.input got as far as this rule needs");
    }
    let habits = prober.habits.borrow().clone();
    let mut needs_more = !fixtures.is_empty() || !habits.wanting.is_empty();
    let mut has_needs = prober.run.host.was_asked_for_roots.load(Ordering::Relaxed);
    let askers = askers(prober, fixtures.into_iter().chain(&habits.asking).chain(&habits.wanting));
    for asker in &askers {
        let Some(client) = prober.client().await else { return };
        let scene = play(prober, &client, &asker.call, Manner::Helpful, None).await;
        let has_asked = !scene.performer.questions().is_empty();
        needs_more |= has_asked;
        has_needs |= has_asked;
        answers::run(prober, &asker.call, &scene).await;
        if prober.revision.has(MODERN) {
            answers::loop_on_tools(prober, None, &asker.call, &scene).await;
            withhold_capabilities(prober, &asker.call, &scene).await;
        }
    }
    if prober.revision.has(MODERN) {
        if prober.wants(&[ROUND_RULES, STATE_RULES].concat()) {
            let proven = rounds::proven(prober, &askers).await;
            if rounds::run(prober, &proven).await {
                state::run(prober, &proven).await;
            }
        }
        return;
    }
    if needs_more {
        as_another_client(prober, &askers).await;
    }
    if has_needs {
        as_a_bare_client(prober, &askers).await;
    }
}

fn askers<'c>(prober: &Prober, calls: impl Iterator<Item = &'c ToolCall>) -> Vec<Asker> {
    let mut askers: Vec<Asker> = Vec::new();
    for call in calls {
        if askers.iter().all(|known| known.call != *call) {
            let mut tools = prober.offer.named(List::Tools).filter(|(name, _)| *name == call.tool);
            let is_read_only = tools.all(|(_, tool)| tool["annotations"]["readOnlyHint"] == true);
            askers.push(Asker { call: call.clone(), is_read_only });
        }
    }
    askers
}

/// Without `capabilities`, a request declares all that there are. A legacy session keeps its own.
async fn play(
    prober: &Prober<'_>,
    client: &Client,
    call: &ToolCall,
    manner: Manner,
    capabilities: Option<Value>,
) -> Scene {
    let capabilities = capabilities.unwrap_or_else(|| Performer::all_capabilities(prober.revision));
    let performer = Arc::new(Performer::new(&prober.run.host, manner).declaring(capabilities));
    client.set_host(performer.clone());
    let exchange = client.call_with("tools/call", call.params(), |request| request.probe()).await;
    client.set_host(Arc::new(prober.run.host.clone()));
    prober.note_failure(&exchange).await;
    Scene { exchange, performer }
}

/// The same call again with no capabilities. The passive rules see whether it still asks.
async fn withhold_capabilities(prober: &Prober<'_>, call: &ToolCall, able: &Scene) {
    let rules = [&MISSING_CAPABILITY, &asking::rounds::ONLY_DECLARED];
    if able.performer.questions().is_empty() || !is_success(&able.exchange) {
        return;
    }
    let Some(client) = prober.main(&rules).await else { return };
    let bare = play(prober, &client, call, Manner::Helpful, Some(json!({}))).await.exchange;
    if !bare.has_worked()
        && bare.error_code() != Some(code::MISSING_CAPABILITY)
        && !is_denied(&bare)
    {
        let said =
            format!("called by a client with no capabilities, the server {}", outcome(&bare));
        // A tool's own account of what it lacks is at least of use to the model.
        let fault = fault(call, said, &bare).milder_if(bare.result().is_some(), Severity::Warning);
        prober.sheet.fail(&MISSING_CAPABILITY, fault);
    }
}

/// A legacy session's capabilities are fixed, so other capabilities take another session.
async fn open_declaring(prober: &Prober<'_>, capabilities: Value) -> Option<Client> {
    prober.client().await?;
    let host = Arc::new(Performer::new(&prober.run.host, Manner::Helpful).declaring(capabilities));
    let prepare = |client: &Client| client.set_host(host);
    prober.run.server.open_with(prober.revision, prepare, |it| it).await.ok()
}

/// The passive rules see whether the server asks a client that declared nothing.
async fn as_a_bare_client(prober: &Prober<'_>, askers: &[Asker]) {
    if !prober.wants(&[&CAPABILITIES_KEPT, &CAPABILITIES_KEPT_EARLY]) {
        return;
    }
    let Some(client) = open_declaring(prober, json!({})).await else { return };
    // A question that the handshake prompts comes before the second of these answers.
    for _ in 0..2 {
        prober.ask(&client, prober.plain(&client, Value::Null)).await;
    }
    for asker in askers {
        if client.failure().is_none() {
            play(prober, &client, &asker.call, Manner::Helpful, Some(json!({}))).await;
        }
    }
    client.close(Closing::Brief).await;
}

/// One with the capabilities that the first session lacks.
async fn as_another_client(prober: &Prober<'_>, askers: &[Asker]) {
    if !prober.wants(&[elicitation::RULES, sampling::RULES, &[&answers::LOOP_BOUNDED]].concat()) {
        return;
    }
    let capabilities = Performer::all_capabilities(prober.revision);
    let Some(client) = open_declaring(prober, capabilities).await else { return };
    for asker in askers {
        if client.failure().is_none() {
            let scene = play(prober, &client, &asker.call, Manner::Helpful, None).await;
            answers::loop_on_tools(prober, Some(&client), &asker.call, &scene).await;
        }
    }
    client.close(Closing::Brief).await;
}

/// Completes a sentence that begins "the server".
fn outcome(exchange: &Exchange) -> String {
    match exchange.result() {
        Some(_) if exchange.is_tool_error() => call_outcome::tool_error(exchange),
        Some(_) if is_success(exchange) => "carried on and succeeded".to_owned(),
        _ => exchange.outcome(),
    }
}

fn fault<'a>(call: &ToolCall, said: String, exchange: &'a Exchange) -> Fault<'a> {
    let pointer = if exchange.error().is_some() { "/error" } else { "/result" };
    Fault::new(named("tool", &call.tool), said).exchange(exchange, pointer)
}
