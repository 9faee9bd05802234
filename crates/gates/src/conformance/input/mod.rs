//! Calls that ask for input, met by clients that are able, bare, unwilling or mistaken.

mod answers;
mod rounds;
mod state;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::call_outcome;
use mcpassay_engine::draft::named;
use mcpassay_engine::fixtures::{Role, ToolCall};
use mcpassay_engine::host::{ReplyMode, ScriptedClient};
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::passive::asking::rounds::MISSING_CAPABILITY;
use mcpassay_engine::passive::asking::{self, elicitation, forms, sampling};
use mcpassay_engine::passive::initiative::{CAPABILITIES_KEPT, CAPABILITIES_KEPT_EARLY};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Closing, Exchange, code};

pub use self::answers::RULES as ANSWER_RULES;
pub use self::rounds::RULES as ROUND_RULES;
pub use self::state::RULES as STATE_RULES;

/// A call that may be repeated, with its forms accepted.
struct AskingCall {
    call: ToolCall,
    is_read_only: bool,
}

/// One call, played through to its end.
struct InputProbe {
    exchange: Exchange,
    scripted_client: Arc<ScriptedClient>,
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
        prober
            .recorder
            .not_tested(rule, "no call under fixtures.input got as far as this rule needs");
    }
    let behavior = prober.baseline.behavior.clone();
    let mut needs_more = !fixtures.is_empty() || !behavior.wanting.is_empty();
    let mut has_needs = prober.run.host.was_asked_for_roots.load(Ordering::Relaxed);
    let askers =
        askers(prober, fixtures.into_iter().chain(&behavior.asking).chain(&behavior.wanting));
    for asker in &askers {
        let Some(client) = prober.session.client().await else { return };
        let input_probe = play(prober, &client, &asker.call, ReplyMode::Helpful, None).await;
        let has_asked = !input_probe.scripted_client.questions().is_empty();
        needs_more |= has_asked;
        has_needs |= has_asked;
        answers::run(prober, &asker.call, &input_probe).await;
        if prober.revision.has(MODERN) {
            answers::loop_on_tools(prober, None, &asker.call, &input_probe).await;
            withhold_capabilities(prober, &asker.call, &input_probe).await;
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

fn askers<'c>(prober: &Prober, calls: impl Iterator<Item = &'c ToolCall>) -> Vec<AskingCall> {
    let mut askers: Vec<AskingCall> = Vec::new();
    for call in calls {
        if askers.iter().all(|known| known.call != *call) {
            let is_read_only = prober.run.plan.calls.is_read_only(&call.tool);
            askers.push(AskingCall { call: call.clone(), is_read_only });
        }
    }
    askers
}

/// Without `capabilities`, a request declares all that there are. A legacy session keeps its own.
async fn play(
    prober: &Prober<'_>,
    client: &Client,
    call: &ToolCall,
    manner: ReplyMode,
    capabilities: Option<Value>,
) -> InputProbe {
    let capabilities =
        capabilities.unwrap_or_else(|| ScriptedClient::all_capabilities(prober.revision));
    let scripted_client =
        Arc::new(ScriptedClient::new(&prober.run.host, manner).declaring(capabilities));
    client.set_host(scripted_client.clone());
    let exchange = client.call_with("tools/call", call.params(), |request| request.probe()).await;
    client.set_host(Arc::new(prober.run.host.clone()));
    prober.session.note_failure(&exchange).await;
    InputProbe { exchange, scripted_client }
}

/// The same call again with no capabilities. The passive rules see whether it still asks.
async fn withhold_capabilities(prober: &Prober<'_>, call: &ToolCall, able: &InputProbe) {
    let rules = [&MISSING_CAPABILITY, &asking::rounds::ONLY_DECLARED];
    if able.scripted_client.questions().is_empty() || !is_success(&able.exchange) {
        return;
    }
    let Some(client) = prober.main(&rules).await else { return };
    let bare = play(prober, &client, call, ReplyMode::Helpful, Some(json!({}))).await.exchange;
    if !bare.has_worked()
        && bare.error_code() != Some(code::MISSING_CAPABILITY)
        && !is_denied(&bare)
    {
        let said =
            format!("called by a client with no capabilities, the server {}", outcome(&bare));
        // A tool's own account of what it lacks is at least of use to the model.
        let draft = draft(call, said, &bare).at_most_if(bare.result().is_some(), Severity::Warning);
        prober.recorder.fail(&MISSING_CAPABILITY, draft);
    }
}

/// A legacy session's capabilities are fixed, so other capabilities take another session.
async fn open_declaring(prober: &Prober<'_>, capabilities: Value) -> Option<Client> {
    prober.session.client().await?;
    let host =
        Arc::new(ScriptedClient::new(&prober.run.host, ReplyMode::Helpful).declaring(capabilities));
    let prepare = |client: &Client| client.set_host(host);
    prober.run.server.open_with(prober.revision, prepare, |it| it).await.ok()
}

/// The passive rules see whether the server asks a client that declared nothing.
async fn as_a_bare_client(prober: &Prober<'_>, askers: &[AskingCall]) {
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
            play(prober, &client, &asker.call, ReplyMode::Helpful, Some(json!({}))).await;
        }
    }
    client.close(Closing::Brief).await;
}

/// One with the capabilities that the first session lacks.
async fn as_another_client(prober: &Prober<'_>, askers: &[AskingCall]) {
    if !prober.wants(&[elicitation::RULES, sampling::RULES, &[&answers::LOOP_BOUNDED]].concat()) {
        return;
    }
    let capabilities = ScriptedClient::all_capabilities(prober.revision);
    let Some(client) = open_declaring(prober, capabilities).await else { return };
    for asker in askers {
        if client.failure().is_none() {
            let input_probe = play(prober, &client, &asker.call, ReplyMode::Helpful, None).await;
            answers::loop_on_tools(prober, Some(&client), &asker.call, &input_probe).await;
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

fn draft<'a>(call: &ToolCall, said: String, exchange: &'a Exchange) -> FindingDraft<'a> {
    let pointer = if exchange.error().is_some() { "/error" } else { "/result" };
    FindingDraft::new(named("tool", &call.tool), said).exchange(exchange, pointer)
}
