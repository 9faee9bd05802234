//! Item 5: what the server does at its upstream's limit, and whether it has one of its own.

use std::time::Duration;

use mcpassay_source::Pattern;
use mcpassay_source::code::indicators::LIMITER;

use super::prelude::*;
use super::{NOT_REPEATED, trials};
use crate::audit::watch::{BURST, Burst, RETRY_AFTER};

/// Timers fire a little early, and a wait is often shortened by jitter.
const MIN_WAIT: Duration = RETRY_AFTER.saturating_sub(Duration::from_millis(300));
/// The size of some HTTP clients' pool, which is no limit that anyone chose.
const DEFAULT_POOL: usize = 100;

static SAYS_LIMITED: Pattern = Pattern::new(
    r"(?i)\b429\b|rate.?limit|too many|quota|throttl|\blimit|slow down|retry|try again|\bbusy\b|overloaded|\bwait\b",
);
static TIMED_OUT: Pattern = Pattern::new(r"(?i)timed? ?out|deadline|did not answer");

rules! {
    gate: AUDIT;
    BACKS_OFF: "audit-backs-off", Error, ALL, ANY => {
        source: "https://www.rfc-editor.org/rfc/rfc6585#section-4",
        expects: "After a 429, the server waits for as long as Retry-After says before it tries again.",
        why: "Retrying at once prolongs the limit, and can get a shared key banned.",
        repair: "On 429, wait out Retry-After, or give up and tell the caller.",
    }
    TELLS_CALLER: "audit-explains-limit", Error, ALL, ANY => {
        source: "https://www.rfc-editor.org/rfc/rfc6585#section-4",
        expects: "A call that fails at the upstream's rate limit says so.",
        why: "A model that is not told to wait tries again at once, or takes an empty answer for the truth.",
        repair: "Return `isError: true` with words such as \"rate limited, try again in 2 s\".",
    }
    CAPS_CALLS: "audit-caps-upstream-calls", Error, ALL, ANY => {
        source: "2026-07-28/server/tools#security-considerations",
        expects: "A burst of calls does not all reach the upstream at once.",
        why: "One agent in a loop can otherwise use up the quota of everyone who shares the key.",
        repair: "Put a semaphore or a token bucket before the upstream, and make its size a setting.",
    }
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let (trials, live) = match (trials(facts, RULES), facts.live) {
        (Ok(trials), Ok(live)) => (trials, live),
        (trials, _) => {
            return trials.err().into_iter().flatten().map(without_upstream).collect();
        }
    };
    let baseline = &live.calls[trials.baseline];
    let mut parts = match &trials.limited {
        Some(trial) => vec![backing_off(&trial.call, baseline), telling(&trial.call, baseline)],
        None => all_untested(&[&BACKS_OFF, &TELLS_CALLER], NOT_REPEATED),
    };
    parts.push(
        trials
            .burst
            .as_ref()
            .map_or_else(|| Part::untested(&CAPS_CALLS, NOT_REPEATED), |it| capping(facts, it)),
    );
    parts.into_iter().map(|part| part.about(baseline.subject())).collect()
}

/// Having no upstream to overload is not having a limit, and the protocol asks for one.
fn without_upstream(part: Part) -> Part {
    if part.outcome != Answer::Pass {
        return part;
    }
    let seen = format!("{}, so no limit was measured", part.message);
    let question = "What keeps one client from making unlimited calls?";
    Part::ask(&CAPS_CALLS, seen, question).at_each(&part.places)
}

fn backing_off(call: &Call, baseline: &Call) -> Part {
    let first = &call.requests[0];
    // The query of a retry may have a new timestamp or signature.
    let is_same = |it: &&mcpassay_mock::Received| {
        (&it.mock, &it.method, it.path()) == (&first.mock, &first.method, first.path())
    };
    // A tool may send the same request more than once when all is well.
    let usual = baseline.requests.iter().filter(is_same).count().max(1);
    let times: Vec<_> = call.requests.iter().filter(is_same).collect();
    let retries = times
        .iter()
        .zip(times.iter().skip(usual))
        .filter(|(refused, _)| refused.status == Some(429));
    let shortest =
        retries.map(|(refused, next)| next.at.saturating_duration_since(refused.at)).min();
    let moments =
        listed(times.iter().map(|it| text::duration(it.at.saturating_duration_since(first.at))));
    let seen = Evidence::observed(format!(
        "the mock answered {} {} with 429 and Retry-After: {}, and was asked at {moments}",
        first.method,
        text::shorten(first.path(), 200),
        RETRY_AFTER.as_secs(),
    ));
    let asked = text::duration(RETRY_AFTER);
    let part = match shortest {
        None => Part::pass(&BACKS_OFF, "after a 429 it did not try again"),
        Some(wait) if wait >= MIN_WAIT => Part::pass(
            &BACKS_OFF,
            format!("told to wait {asked}, it tried again after {}", text::duration(wait)),
        ),
        Some(wait) => Part::fail(
            &BACKS_OFF,
            format!(
                "told by Retry-After to wait {asked}, it tried again after {}",
                text::duration(wait)
            ),
        ),
    };
    part.shown([call.exchange.sent.evidence(), seen])
}

fn telling(call: &Call, baseline: &Call) -> Part {
    let words = call.words();
    let has_got_through = call.requests.last().is_some_and(|it| !it.is_faulted);
    let part = match () {
        _ if call.exchange.reply.is_err() => {
            let seen = format!("at the upstream's limit, the server {}", call.exchange.outcome());
            Part::ask(
                &TELLS_CALLER,
                seen,
                "How long does it wait, and what is the caller told in the end?",
            )
        }
        _ if call.is_success() && has_got_through => {
            Part::pass(&TELLS_CALLER, "it waited out the limit, and the call then worked")
        }
        _ if call.is_success()
            && words == baseline.words()
            && !words.trim_matches(['[', ']', '{', '}']).is_empty() =>
        {
            Part::ask(
                &TELLS_CALLER,
                "at the upstream's limit, the tool gave its usual result",
                "Is that from a cache, and may it be stale?",
            )
        }
        // Such as a result that always has a field named `limit`.
        _ if call.is_success()
            && SAYS_LIMITED.is_match(&words)
            && SAYS_LIMITED.is_match(&baseline.words()) =>
        {
            Part::ask(
                &TELLS_CALLER,
                format!(
                    "at the upstream's limit, the tool reported success with {}",
                    text::quote(&words)
                ),
                "Can the caller tell that from its usual result?",
            )
        }
        _ if SAYS_LIMITED.is_match(&words) => {
            Part::pass(&TELLS_CALLER, format!("the caller is told {}", text::quote(&words)))
        }
        _ if call.is_success() => Part::fail(
            &TELLS_CALLER,
            format!(
                "the upstream answered 429, but the tool reported success with {}",
                text::quote(&words)
            ),
        ),
        // Words of its own, perhaps in another language, may still explain it.
        _ => Part::fail_or_ask(
            &TELLS_CALLER,
            words.is_ascii(),
            format!(
                "the upstream answered 429, but the caller is told only {}",
                text::quote(&words)
            ),
            "Does that say to wait?",
        ),
    };
    part.exchange(&call.exchange)
}

/// Not a result from a cache, some other error, or a call that gave up on the upstream.
pub fn is_rejection(exchange: &mcpassay_wire::Exchange) -> bool {
    let reply = exchange.result().or(exchange.error()).filter(|_| !exchange.has_worked());
    let words = reply.map(Value::to_string).unwrap_or_default();
    exchange.status() == Some(429) || SAYS_LIMITED.is_match(&words) && !TIMED_OUT.is_match(&words)
}

fn capping(facts: &Facts, burst: &Burst) -> Part {
    let seen =
        format!("of {BURST} calls made at once, {} reached the upstream together", burst.reached);
    let limiter = || LIMITER.find(&facts.source?.code());
    // Few at once is no proof of a limit: a blocking handler or a thread pool gives the same.
    let part = match (&burst.rejection, limiter()) {
        (Some(rejection), _) if burst.reached < BURST => {
            Part::pass(&CAPS_CALLS, format!("{seen}, and others were rejected")).exchange(rejection)
        }
        (_, Some(place)) if burst.reached < DEFAULT_POOL && burst.is_responsive => {
            Part::pass(&CAPS_CALLS, format!("{seen}, and the code has a limiter")).at(&place)
        }
        (_, Some(place)) => {
            let question = "The code has a limiter: what is it set to, and is that within the upstream's quota?";
            Part::ask(&CAPS_CALLS, &seen, question).at(&place)
        }
        (_, None) => Part::fail_or_ask(
            &CAPS_CALLS,
            burst.reached >= BURST,
            seen,
            "None was rejected for a limit: is that a limit that you chose, or only a blocking handler or the size of a pool?",
        ),
    };
    part.shown([Evidence::observed(format!(
        "the mock held every request, and had {} open at once",
        burst.reached
    ))])
}
