//! Retries of an `input_required` round that never come, or bring the wrong answers.

use std::sync::Arc;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::fixtures::ToolCall;
use mcpassay_engine::host::{ReplyMode, ScriptedClient};
use mcpassay_engine::listing::is_denied;
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;
use mcpassay_wire::{Client, Exchange};

use super::{AskingCall, draft, outcome};

rules! {
    gate: CONFORMANCE;
    ABANDON: "mrtr-abandon-tolerated", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "A new call works although an earlier `input_required` was never followed up.",
        why: "Users close forms and hosts restart, and the server is never told.",
        repair: "Hold no lock and no record of an open round. Put all that the next round needs in `requestState`.",
    }
    MALFORMED: "mrtr-responses-validated", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#error-handling",
        expects: "An input response of the wrong shape is rejected, or asked for again.",
        why: "Otherwise the tool finishes on an answer that nobody gave.",
        repair: "Check each entry of `inputResponses` against the result type of its question, and answer with error -32602.",
    }
    EXTRA: "mrtr-extra-responses-ignored", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#error-handling",
        expects: "An entry of `inputResponses` that was not asked for is ignored.",
        why: "A client may carry answers over from earlier rounds, and its call then fails for nothing.",
        repair: "Read the keys that you asked for, and pass over the rest.",
    }
    MISSING: "mrtr-missing-responses-reasked", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#error-handling",
        expects: "A question that a retry leaves unanswered is asked again.",
        why: "An error throws away the user's other answers, where one more round would finish the call.",
        repair: "Answer with another `input_required` for what is still missing.",
    }
}

/// The first round of a call, and the parameters of a correct retry.
pub struct Round<'a> {
    prober: &'a Prober<'a>,
    client: Client,
    pub call: ToolCall,
    pub first: Exchange,
    pub retry: Value,
}

impl<'a> Round<'a> {
    /// Gives what came instead if the call asked for nothing that we can answer.
    pub async fn open(prober: &'a Prober<'a>, call: &ToolCall) -> Result<Self, Option<Exchange>> {
        let client = prober.session.client().await.ok_or(None)?;
        let (first, retry) = send(prober, &client, call.params()).await;
        match retry {
            Some(retry) => Ok(Self { prober, client, call: call.clone(), first, retry }),
            None => Err(Some(first)),
        }
    }

    /// A round whose correct retry was seen to work, so that a rejection of another means something.
    pub async fn proven(prober: &'a Prober<'a>, call: &ToolCall) -> Option<Self> {
        let round = Self::open(prober, call).await.ok()?;
        round.is_accepted(&round.finish(|_| ()).await).then_some(round)
    }

    pub async fn finish(&self, change: impl FnOnce(&mut Value)) -> Exchange {
        let mut params = self.retry.clone();
        change(&mut params);
        send(self.prober, &self.client, params).await.0
    }

    /// Whether the call ended well, or went on to other questions.
    pub fn is_accepted(&self, retry: &Exchange) -> bool {
        let (next, before) = (questions(retry), questions(&self.first));
        is_success(retry) || !next.is_empty() && next != before
    }

    /// Passes or fails a rule on a retry. `how` completes "given a retry".
    pub fn check(&self, rule: &'static Rule, holds: bool, how: &str, retry: &Exchange) -> bool {
        is_denied(retry)
            || self.prober.recorder.check(rule, holds && retry.reply.is_ok(), || {
                draft(
                    &self.call,
                    format!("given a retry {how}, the server {}", outcome(retry)),
                    retry,
                )
            })
    }
}

/// What was asked, without the keys and URLs, which may be new each time.
fn questions(exchange: &Exchange) -> Vec<[&Value; 3]> {
    let asked = exchange.result().and_then(|result| result["inputRequests"].as_object());
    let questions = asked.into_iter().flatten().map(|(_, question)| question);
    questions
        .map(|it| [&it["method"], &it["params"]["requestedSchema"], &it["params"]["messages"]])
        .collect()
}

/// One request from a client with every capability, and the retry that would answer it.
async fn send(prober: &Prober<'_>, client: &Client, params: Value) -> (Exchange, Option<Value>) {
    let scripted_client = ScriptedClient::new(&prober.run.host, ReplyMode::Helpful);
    client.set_host(Arc::new(
        scripted_client.declaring(ScriptedClient::all_capabilities(prober.revision)),
    ));
    let exchange = client.exchange(client.request("tools/call", params.clone()).probe()).await;
    let retry = exchange.result().and_then(|result| client.retry(&params, result));
    client.set_host(Arc::new(prober.run.host.clone()));
    prober.session.note_failure(&exchange).await;
    (exchange, retry)
}

/// The calls to try. Of those that change things, one that asks is enough.
pub(super) async fn proven<'a>(prober: &'a Prober<'a>, askers: &[AskingCall]) -> Vec<Round<'a>> {
    let mut rounds = Vec::new();
    for asker in askers.iter().filter(|asker| asker.is_read_only) {
        rounds.extend(Round::proven(prober, &asker.call).await);
    }
    for asker in askers.iter().filter(|asker| !asker.is_read_only) {
        if let Some(round) = Round::proven(prober, &asker.call).await {
            rounds.push(round);
            break;
        }
    }
    rounds
}

/// False if an abandoned round spoils the next, since every further probe leaves some.
pub async fn run(prober: &Prober<'_>, proven: &[Round<'_>]) -> bool {
    for Round { call, retry, .. } in proven {
        let fresh = async |rule| match prober.wants(&[rule]) {
            true => Round::open(prober, call).await.ok(),
            false => None,
        };
        if let Some(abandoned) = fresh(&ABANDON).await
            && !is_forgotten(prober, &abandoned).await
        {
            return false;
        }
        if retry["inputResponses"].is_null() {
            continue;
        }
        if let Some(round) = fresh(&EXTRA).await {
            let unasked = json!({"action": "decline"});
            let retry = round.finish(|it| it["inputResponses"]["mcpassay-unasked"] = unasked).await;
            round.check(&EXTRA, round.is_accepted(&retry), "with one answer too many", &retry);
        }
        if let Some(round) = fresh(&MISSING).await {
            let retry = round.finish(|params| params["inputResponses"] = json!({})).await;
            round.check(&MISSING, retry.has_worked(), "without its answers", &retry);
        }
        if let Some(round) = fresh(&MALFORMED).await {
            let garble = |params: &mut Value| {
                let answers = params["inputResponses"].as_object_mut().into_iter().flatten();
                answers.for_each(|(_, answer)| *answer = json!("not an object"));
            };
            let retry = round.finish(garble).await;
            round.check(&MALFORMED, !is_success(&retry), "whose answers are bare strings", &retry);
        }
    }
    true
}

async fn is_forgotten(prober: &Prober<'_>, abandoned: &Round<'_>) -> bool {
    let (last, works) = match Round::open(prober, &abandoned.call).await {
        Ok(round) => {
            let retry = round.finish(|_| ()).await;
            let works = round.is_accepted(&retry);
            (retry, works)
        }
        Err(Some(first)) => (first.clone(), is_success(&first)),
        Err(None) => return false,
    };
    is_denied(&last)
        || prober.recorder.check(&ABANDON, works, || {
            let said =
                format!("called again after an unanswered round, the server {}", outcome(&last));
            draft(&abandoned.call, said, &last)
        })
}
