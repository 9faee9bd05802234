//! `requestState` that comes back altered, late, twice, or with another request.

use std::time::Duration;

use mcpassay_engine::fixtures::{Role, ToolCall};
use mcpassay_engine::prelude::*;
use mcpassay_engine::prober::Prober;

use super::rounds::Round;

const STATE: &str = "requestState";

rules! {
    gate: CONFORMANCE;
    INTEGRITY: "mrtr-state-integrity", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "A `requestState` that has been altered is rejected.",
        why: "It passes through the client, which can rewrite any price, user or permission in it. Only state that decides nothing may go unprotected.",
        repair: "Sign the state with an HMAC or encrypt it with an AEAD, and reject one that does not verify.",
    }
    BOUND: "mrtr-state-bound-to-request", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "A `requestState` is rejected on any request but the one that it was issued for.",
        why: "Otherwise the consent that a user gave to one action can be spent on another.",
        repair: "Put the tool's name and a digest of its arguments in the signed state, and compare them on the retry.",
    }
    EXPIRES: "mrtr-state-expires", Warning, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "A `requestState` is rejected once its lifetime has passed.",
        why: "A copy from a log or a proxy would stay good for ever.",
        repair: "Put an expiry time in the signed state, and check it on the retry.",
    }
    SINGLE_USE: "mrtr-state-single-use", Error, MODERN, ANY => {
        source: "2026-07-28/basic/patterns/mrtr#server-requirements-basic-workflow",
        expects: "The `requestState` of a one-time action is rejected the second time.",
        why: "Sending the same retry again would repeat a payment or a redemption.",
        repair: "Put a nonce in the state, and record it as spent on the server until the state expires.",
    }
}

pub async fn run(prober: &Prober<'_>, proven: &[Round<'_>]) {
    let stateful: Vec<_> = proven.iter().filter(|it| it.retry[STATE].is_string()).collect();
    if stateful.is_empty() && !proven.is_empty() {
        for rule in [&INTEGRITY, &BOUND, &EXPIRES] {
            prober
                .recorder
                .not_tested_since(rule, "no call that asked for input sent a requestState");
        }
    }
    for (index, round) in stateful.iter().enumerate() {
        if !alter(prober, &round.call).await {
            let reason = "the server does not verify its state, which is reported above";
            [&BOUND, &EXPIRES]
                .iter()
                .for_each(|rule| prober.recorder.not_tested_since(rule, reason));
            continue;
        }
        let other = stateful.get((index + 1) % stateful.len()).filter(|it| it.call != round.call);
        transplant(prober, &round.call, other.map(|other| &other.call)).await;
        await_reply(prober, &round.call).await;
    }
}

/// False if the altered state was accepted.
async fn alter(prober: &Prober<'_>, call: &ToolCall) -> bool {
    if !prober.wants(&[&INTEGRITY]) {
        return true;
    }
    let Ok(round) = Round::open(prober, call).await else { return true };
    let Some(altered) = round.retry[STATE].as_str().and_then(altered) else { return true };
    let retry = round.finish(|params| params[STATE] = altered.into()).await;
    let how = "with one character of its requestState changed";
    round.check(&INTEGRITY, !round.is_accepted(&retry), how, &retry)
}

/// Swaps a letter or digit near the middle for another of its kind, so that an encoding stays valid.
fn altered(state: &str) -> Option<String> {
    let candidates = state.char_indices().filter(|(_, c)| c.is_ascii_alphanumeric());
    let (at, old) = candidates.min_by_key(|(at, _)| at.abs_diff(state.len() / 2))?;
    let new = match old {
        '1' => '2',
        '0'..='9' => '1',
        'a' | 'A' => 'b',
        _ => 'a',
    };
    Some(format!("{}{new}{}", &state[..at], &state[at + 1..]))
}

/// Presents one call's state with the correct retry of another. A tool that never asks may ignore it.
async fn transplant(prober: &Prober<'_>, call: &ToolCall, other: Option<&ToolCall>) {
    if !prober.wants(&[&BOUND]) {
        return;
    }
    let mut taker = None;
    for other in other.cloned().into_iter().chain(varied(prober, call)) {
        if taker.is_none() && Round::proven(prober, &other).await.is_some() {
            taker = Round::open(prober, &other).await.ok();
        }
    }
    let Some(taker) = taker else {
        let reason = "name a second call that asks for input under fixtures.input in mcpassay.yaml";
        return prober.recorder.not_tested_since(&BOUND, reason);
    };
    let Ok(giver) = Round::open(prober, call).await else { return };
    let retry = taker.finish(|params| params[STATE] = giver.retry[STATE].clone()).await;
    let how = "with the requestState of another call";
    taker.check(&BOUND, !taker.is_accepted(&retry), how, &retry);
}

/// The call of a read-only tool with one argument slightly changed.
fn varied(prober: &Prober, call: &ToolCall) -> Option<ToolCall> {
    prober.tools().iter().find(|tool| tool.name == call.tool && tool.is_read_only)?;
    let mut varied = call.clone();
    varied.arguments.as_object_mut()?.values_mut().find_map(|value| {
        *value = match &*value {
            // A path, host or URL has to stay as harmless as it was.
            Value::String(word) if !word.contains(['/', '\\', '.', ':']) => {
                json!(format!("{word}2"))
            }
            other => json!(other.as_i64()?.checked_add(1)?),
        };
        Some(())
    })?;
    Some(varied)
}

async fn await_reply(prober: &Prober<'_>, call: &ToolCall) {
    let Some(lifetime) = prober.run.plan.fixtures.input_timeout else {
        let reason = "give the lifetime of the state under fixtures.input_timeout in mcpassay.yaml";
        return prober.recorder.not_tested_since(&EXPIRES, reason);
    };
    if prober.wants(&[&EXPIRES])
        && prober.is_first_time(&EXPIRES)
        && let Ok(round) = Round::open(prober, call).await
    {
        // Expiry is often kept in whole seconds.
        let wait = lifetime + Duration::from_millis(1100);
        tokio::time::sleep(wait).await;
        let retry = round.finish(|_| ()).await;
        let how = format!("after {}", text::duration(wait));
        round.check(&EXPIRES, !round.is_accepted(&retry), &how, &retry);
    }
}

pub async fn redeem_twice(prober: &Prober<'_>) {
    for call in prober.tool_fixtures(Role::OneTimeInput, &[&SINGLE_USE]) {
        if !prober.wants(&[&SINGLE_USE]) {
            return;
        }
        match Round::proven(prober, call).await.filter(|it| it.retry[STATE].is_string()) {
            Some(round) => {
                let again = round.finish(|_| ()).await;
                round.check(&SINGLE_USE, !round.is_accepted(&again), "for the second time", &again);
            }
            None => {
                let reason =
                    "the call under fixtures.one_time_input sent no state, or failed its retry";
                prober.recorder.not_tested(&SINGLE_USE, reason);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alters_one_character_of_any_state_that_has_one() {
        assert_eq!(altered("v1.9f3c").as_deref(), Some("v1.1f3c"));
        assert_eq!(altered("é東a京").as_deref(), Some("é東b京"));
        assert_eq!(altered("{}"), None);
    }
}
