//! Item 12: what the server does when its upstream does not work.

use mcpassay_source::Pattern;
use mcpassay_wire::Failure;

use super::errors::is_vague;
use super::prelude::*;
use super::{NOT_REPEATED, trials};
use crate::audit::watch::{Health, Outage, OutageTest};

static ADMITS: Pattern = Pattern::new(r"(?i)\b(stale|cached|degraded|fallback)\b");

rules! {
    gate: AUDIT;
    ANSWERS: "audit-outage-answered", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "When the upstream is down, hangs or sends garbage, the call ends in time with a clear error.",
        why: "A call that hangs stalls the agent, and a false success sends it on with nothing.",
        repair: "Give each upstream request a timeout, check its status and its body, and return `isError: true` with the cause.",
    }
    RESPONSIVE: "audit-outage-survived", Warning, ALL, ANY => {
        source: "2026-07-28/server/tools#error-handling",
        expects: "While its upstream fails, the server goes on answering other requests.",
        why: "Otherwise one bad service takes every tool down.",
        repair: "Catch errors in each call, and do not block the event loop while waiting for the upstream.",
    }
    HEALTH: "audit-health-shows-outage", Warning, ALL, ANY => {
        source: "https://kubernetes.io/docs/concepts/configuration/liveness-readiness-startup-probes/",
        expects: "An HTTP server has a health route, which shows when the upstream is down.",
        why: "Operators otherwise learn of an outage from users.",
        repair: "Serve `/health`, and answer 503 or `degraded` when the upstream fails. Name another path with `audit.health`.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let (trials, live) = match (trials(facts, RULES), facts.live) {
        (Ok(trials), Ok(live)) => (trials, live),
        (trials, _) => return trials.err().unwrap_or_default(),
    };
    let baseline = &live.calls[trials.baseline];
    let mut parts = Vec::new();
    for (outage, trial) in &trials.outages {
        let when =
            ["answers 503", "drops the connection", "sends garbage", "hangs"][*outage as usize];
        let Some(trial) = trial else {
            parts.push(Part::untested(&ANSWERS, NOT_REPEATED));
            continue;
        };
        let about =
            |part: Part| part.about(baseline.subject()).cause(when).exchange(&trial.call.exchange);
        let has_died = matches!(trial.call.exchange.failure(), Some(Failure::Exited(_)));
        if !has_died {
            parts.push(about(answer(*outage, when, trial, baseline)));
        }
        if !trial.is_responsive || has_died {
            let action_text = if has_died {
                trial.call.exchange.outcome()
            } else {
                "stops answering other requests".to_owned()
            };
            parts.push(about(Part::fail(
                &RESPONSIVE,
                format!("when the upstream {when}, the server {action_text}"),
            )));
        }
    }
    if trials.outages.iter().any(|it| it.1.is_some())
        && parts.iter().all(|it| it.rule.id != RESPONSIVE.id)
    {
        parts
            .push(Part::pass(&RESPONSIVE, "at each fault, it answered another request within 4 s"));
    }
    parts.extend(trials.health.as_ref().map(|health| {
        match health {
            Health::Shows(said) => Part::pass(&HEALTH, "the health route shows the outage")
                .shown([Evidence::observed(said)]),
            Health::Hides(said) => {
                Part::fail(&HEALTH, "the health route does not show that the upstream is down")
                    .shown([Evidence::observed(said)])
            }
            Health::NoRoute(paths) => Part::fail(&HEALTH, "the server has no health route")
                .shown([Evidence::observed(format!("none of {} answered 200", paths.join(", ")))]),
        }
    }));
    parts
}

fn answer(
    outage: Outage,
    when: &str,
    OutageTest { call, .. }: &OutageTest,
    baseline: &Call,
) -> Part {
    let (words, when) = (call.words(), format!("when the upstream {when}"));
    match () {
        _ if call.exchange.reply.is_err() => {
            let seen = format!("{when}, the server {}", call.exchange.outcome());
            let is_retrying =
                outage != Outage::Hang && call.requests.len() > baseline.requests.len();
            Part::fail_or_ask(
                &ANSWERS,
                !is_retrying,
                seen,
                "It was still retrying: when does it give up?",
            )
        }
        _ if call.is_success() => {
            let may_be_cached =
                ADMITS.is_match(&words) || words == baseline.words() && words.len() > 20;
            let seen = format!("{when}, the tool reports success with {}", text::quote(&words));
            Part::fail_or_ask(
                &ANSWERS,
                !may_be_cached,
                seen,
                "Is that a fallback that callers can recognise?",
            )
        }
        _ if is_vague(&words) => {
            Part::fail(&ANSWERS, format!("{when}, the caller is told only {}", text::quote(&words)))
        }
        _ => Part::pass(
            &ANSWERS,
            format!(
                "{when}, it answers in {} with {}",
                text::duration(call.exchange.elapsed),
                text::quote(&words)
            ),
        ),
    }
}
