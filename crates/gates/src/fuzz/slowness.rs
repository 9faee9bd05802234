//! Telling a hang from a tool that does what it was asked, slowly.
//!
//! Shrinking does most of that. Honest work shrinks to a call that only just misses a short wait, and so ends within a
//! long one. A hang is a cliff: its smallest case never ends either.

use std::time::Duration;

use mcpassay_engine::prelude::*;
use mcpassay_schema::Case;
use mcpassay_wire::{Exchange, Failure};

use super::NO_HANG;
use super::connection::{FuzzConnection, Reply, ServerUnreachable};
use super::failure::FuzzFailure;
use super::finding::Found;
use super::target::{FuzzTarget, Shortfall};

/// Each costs a wait, and perhaps a restart.
const MAX_SLOW_STEPS: usize = 14;
const HUGE: f64 = 1e6;
const MAX_INQUIRIES: usize = 6;
const LONG_WAIT: Duration = Duration::from_secs(8);
/// A silence this long, from a tool that is usually a hundred times quicker, is a hang.
const CERTAIN_WAIT: Duration = Duration::from_secs(5);
const WAITING_WORDS: [&str; 10] = [
    "duration", "delay", "sleep", "wait", "timeout", "pause", "seconds", "minutes", "millis",
    "interval",
];
pub const UNDECIDED: &str = "too little time was left to tell a slow call from a hang";
const HELP: &str =
    "Put quicker arguments under tools.examples in mcpassay.yaml, or raise --duration.";

/// The longest wait, in unknown units, that arguments ask for.
pub fn asked_wait(tool: &str, arguments: &Value) -> f64 {
    fn within(value: &Value, is_wait: bool) -> f64 {
        match value {
            Value::Array(items) => {
                items.iter().map(|item| within(item, is_wait)).fold(0.0, f64::max)
            }
            Value::Object(members) => {
                let waits = members
                    .iter()
                    .map(|(name, member)| within(member, is_wait || names_wait(name)));
                waits.fold(0.0, f64::max)
            }
            leaf => leaf.as_f64().filter(|_| is_wait).unwrap_or_default(),
        }
    }
    within(arguments, names_wait(tool))
}

fn names_wait(name: &str) -> bool {
    let lower = name.to_lowercase();
    WAITING_WORDS.iter().any(|word| lower.contains(word))
        || matches!(lower.rsplit(['_', '-', '/']).next(), Some("ms" | "sec" | "secs"))
        || name.ends_with("Ms")
}

/// For a case that was not answered in its time. `silence` is None if it was reporting progress.
pub async fn pursue(
    link: &mut FuzzConnection<'_>,
    target: &mut FuzzTarget<'_>,
    case: &Case,
    silence: Option<&Exchange>,
) -> Result<(), ServerUnreachable> {
    if !target.is_base(case) {
        let [asked, usual] =
            [&case.value, target.cases.base()].map(|value| asked_wait(target.tool.name, value));
        if asked > usual {
            target.longest_wait = Some(usual);
            return Ok(());
        }
        // The walk varies one place, so there is nothing to learn from shrinking a call that is known to be at work.
        let takes_default =
            names_wait(&case.pointer) && case.value.pointer(&case.pointer).is_none();
        if case.systematic && (silence.is_none() || case.valid && takes_default) {
            target.cases.avoid(case);
            return Ok(());
        }
        // Cutting a huge number down takes many waits, and mostly shows honest work.
        if case.systematic && link.can_restart() && size(case, &case.pointer) >= HUGE {
            target.cases.avoid(case);
            target.put_off.push((case.clone(), silence.cloned()));
            return Ok(());
        }
    }
    settle(link, target, case, silence).await
}

/// Finds out whether a slow case is a hang.
pub async fn settle(
    link: &mut FuzzConnection<'_>,
    target: &mut FuzzTarget<'_>,
    case: &Case,
    silence: Option<&Exchange>,
) -> Result<(), ServerUnreachable> {
    link.cx.step(&format!("waiting for {}", target.tool.name));
    // This stands if time runs out first.
    let (reason, detail) =
        (UNDECIDED, Some(text::shorten(&case.value.to_string(), 200).into_owned()));
    let earlier = target.shortfall.replace(Shortfall { reason, detail, help: "Raise --duration." });
    let outcome = examine(link, target, case).await;
    if matches!(outcome, Ok(true)) && !target.is_done {
        target.shortfall = earlier;
    }
    if let (Err(_), Some(exchange)) = (&outcome, silence.filter(|_| !link.can_restart())) {
        let what = format!("the server {}, nor anything after that", exchange.outcome());
        let fuzz_failure = FuzzFailure::new(&NO_HANG, "", what).at_most_if(true, Severity::Warning);
        target.found.push(Found::new(fuzz_failure, case, exchange));
    }
    outcome.map(drop)
}

/// False if it could not tell whether the tool hangs.
async fn examine(
    link: &mut FuzzConnection<'_>,
    target: &mut FuzzTarget<'_>,
    case: &Case,
) -> Result<bool, ServerUnreachable> {
    let (is_base, short) =
        (target.is_base(case), target.short_patience().min(target.wait_limit(link.clock)));
    let (mut smallest, edge) = if is_base {
        (case.clone(), Edge::Found)
    } else if link.is_stale || link.call(&target.tool, &case.value, short).await?.is_slow() {
        shrink(link, target, case, short).await?
    } else {
        // The machine or the network stalled.
        return Ok(true);
    };
    let culprit = smallest.value.pointer(&smallest.pointer);
    let is_large = size(&smallest, &smallest.pointer) > 1.0;
    // Left out, such an argument takes its default. Negative, it is no request to wait.
    let was_asked = names_wait(&smallest.pointer) && culprit.is_none()
        || asked_wait(target.tool.name, &smallest.value) > 0.0
            && (is_base || culprit.is_some_and(|culprit| asked_wait("wait", culprit) > 0.0));
    let is_known = target.found.iter().any(|found| {
        found.fuzz_failure.is(&NO_HANG)
            && found.case.valid == case.valid
            && (!case.valid || found.case.pointer == smallest.pointer)
    });
    if is_known || was_asked && !is_base || is_large && edge == Edge::Far {
        steer_clear(target, &smallest, false);
        return Ok(is_known || was_asked);
    }
    // The work that we abandoned may still be running, and would slow the next call.
    link.is_stale |= is_large;

    let long = |link: &FuzzConnection| {
        LONG_WAIT.max(short * 4).min(link.clock.left() * 2 / 3).min(link.timeout())
    };
    let is_quick =
        |reply: &Reply| matches!(reply, Reply::Ended(exchange) if exchange.elapsed < short / 4);
    let mut reply = link.call(&target.tool, &smallest.value, long(link)).await?;
    if is_quick(&reply) && !is_large && smallest.value != case.value {
        // A stall led the shrinking astray.
        smallest = case.clone();
        reply = link.call(&target.tool, &case.value, long(link)).await?;
    }
    match &reply {
        Reply::Ended(exchange) if is_base => target.answering.add(exchange.elapsed),
        reply if is_quick(reply) && smallest.value == case.value => {}
        _ => steer_clear(target, &smallest, is_base),
    }
    let Reply::Silent(exchange @ Exchange { reply: Err(Failure::TimedOut { waited, .. }), .. }) =
        &reply
    else {
        return Ok(true);
    };
    // With no quicker call to compare it with, a short silence says nothing.
    let telling = if is_base { CERTAIN_WAIT } else { short * 4 };
    if was_asked || *waited < telling.min(link.timeout()) {
        return Ok(was_asked);
    }
    let fuzz_failure = hang(exchange, *waited, target.usual_latency(), link.timeout())
        .at_most_if(is_large && edge != Edge::Found, Severity::Warning);
    target
        .found
        .push(Found { is_plainest: is_base, ..Found::new(fuzz_failure, &smallest, exchange) });
    Ok(true)
}

fn steer_clear(target: &mut FuzzTarget, smallest: &Case, is_base: bool) {
    target.slow_inquiries += 1;
    target.invalid_casualties += usize::from(!smallest.valid);
    if is_base {
        target.retire("is too slow on its plainest arguments", None, HELP);
    } else if target.slow_inquiries >= MAX_INQUIRIES {
        target.retire("was slow too often to go on", None, HELP);
    } else {
        target.cases.avoid(smallest);
    }
}

/// How close shrinking came to the number at which the slowness begins.
#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Far,
    Near,
    Found,
}

fn size(case: &Case, pointer: &str) -> f64 {
    case.value.pointer(pointer).and_then(Value::as_f64).map_or(0.0, f64::abs)
}

/// The smallest case that is still slow.
async fn shrink(
    link: &mut FuzzConnection<'_>,
    target: &FuzzTarget<'_>,
    case: &Case,
    short: Duration,
) -> Result<(Case, Edge), ServerUnreachable> {
    let mut shrinker = target.cases.shrink(case);
    let (left, mut steps, mut greatest_quick) = (link.clock.left(), 0, 0.0_f64);
    loop {
        let smallest = shrinker.smallest();
        let slow = size(&smallest, &smallest.pointer);
        let edge = match () {
            () if slow <= greatest_quick * 1.1 + 1.0 => Edge::Found,
            () if slow <= greatest_quick * 8.0 => Edge::Near,
            () => Edge::Far,
        };
        let reserve = if edge == Edge::Far { left / 2 } else { left * 3 / 4 };
        if steps >= MAX_SLOW_STEPS || link.clock.left() < reserve {
            return Ok((smallest, edge));
        }
        let Some(candidate) = shrinker.propose() else {
            return Ok((shrinker.smallest(), Edge::Found));
        };
        if link.call(&target.tool, &candidate.value, short).await?.is_slow() {
            shrinker.accept();
            steps += 1;
        } else if size(&candidate, &smallest.pointer) < slow {
            greatest_quick = greatest_quick.max(size(&candidate, &smallest.pointer));
        }
    }
}

fn hang(
    exchange: &Exchange,
    waited: Duration,
    usual: Option<Duration>,
    timeout: Duration,
) -> FuzzFailure {
    let is_certain = waited >= timeout
        || waited >= CERTAIN_WAIT && usual.is_some_and(|usual| waited >= usual * 100);
    let contrast = usual.map(|usual| {
        format!("; other calls take about {}", text::duration(usual.max(Duration::from_millis(1))))
    });
    let what = format!(
        "the server {}, and sent no progress{}",
        exchange.outcome(),
        contrast.unwrap_or_default()
    );
    FuzzFailure::new(&NO_HANG, "", what).at_most_if(!is_certain, Severity::Warning)
}
