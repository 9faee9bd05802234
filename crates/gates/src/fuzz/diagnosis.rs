//! Looking into a failure: does it repeat, and what are the smallest arguments that show it?
//!
//! A finding is written down at once and then improved, so that it stands if time runs out or the user interrupts.

use std::collections::VecDeque;
use std::time::Duration;

use mcpassay_engine::prelude::*;
use mcpassay_schema::Case;
use mcpassay_wire::{Exchange, Failure};

use super::connection::{FuzzConnection, Reply, ServerUnreachable};
use super::failure::{self, FuzzFailure};
use super::finding::Found;
use super::target::FuzzTarget;
use super::{INTEGERS_EXACT, INVALID_REJECTED, NO_CRASH, TEXT_INTACT, fidelity};

const MAX_INQUIRIES: usize = 40;
const MAX_CANDIDATES: usize = 400;
/// How long after its reply a call may still be blamed for a crash.
const AFTERMATH: Duration = Duration::from_millis(150);
/// If that blames none, the last few calls get longer, since a busy machine can delay a crash.
const LONG_AFTERMATH: Duration = Duration::from_secs(1);
const WATCHED_LONGER: usize = 3;
const FIX_FIRST: &str = "Fix the errors above, and run again.";

/// Whether a symptom could tell us something new.
pub fn is_news(target: &FuzzTarget, case: &Case, fuzz_failure: &FuzzFailure) -> bool {
    // Each crash costs a restart, so we must learn to avoid even a known one.
    let is_known = target.settled.contains(&fuzz_failure.key)
        || !case.valid
            && fuzz_failure.is_breakdown()
            && target.settled.contains(fuzz_failure.rule.id);
    fuzz_failure.is(&NO_CRASH) || !is_known && target.inquiries < MAX_INQUIRIES
}

/// False if the same arguments did not fail again.
pub async fn pursue(
    link: &mut FuzzConnection<'_>,
    target: &mut FuzzTarget<'_>,
    first: Found,
) -> Result<bool, ServerUnreachable> {
    let (case, key) = (first.case.clone(), first.fuzz_failure.key.clone());
    if first.fuzz_failure.is(&INTEGERS_EXACT)
        && !fidelity::confirm_rounding(link, target, &case).await?
    {
        // Another argument of the tool may still be rounded, but the walk comes to each of them.
        target.settled.extend((!case.systematic).then_some(key));
        return Ok(true);
    }
    target.inquiries += 1;
    let (is_crash, is_note) =
        (first.fuzz_failure.is(&NO_CRASH), first.fuzz_failure.severity == Severity::Note);
    // A server that could not be reached never saw these arguments.
    let has_arrived = !matches!(first.exchange.failure(), Some(Failure::Unreachable(_)));
    // Until it repeats, the loss of a distant server may be the network's doing.
    let is_doubtful = is_crash && !link.cx.run.server.is_local();
    let fuzz_failure = first.fuzz_failure.clone().at_most_if(is_doubtful, Severity::Warning);
    target.found.push(Found { fuzz_failure, is_repeatable: has_arrived, ..first.clone() });
    if is_note {
        target.settled.insert(key);
        return Ok(true);
    }
    let Some(again) = attempt(link, target, &case, &first).await? else {
        if !is_crash {
            target.settled.insert(key);
        }
        replace_last(target, Found { is_repeatable: false, ..first });
        return Ok(false);
    };
    replace_last(target, again.clone());
    let smallest = shrink(link, target, again).await?;

    if smallest.fuzz_failure.is(&TEXT_INTACT) {
        let escaped = fidelity::escaped(link, target, &smallest.case).await?;
        let is_ours =
            |exchange: Exchange| fidelity::symptoms(&smallest.case.value, &exchange).is_empty();
        // If the spelling makes no difference, converting text may be what the tool is for.
        let fuzz_failure = smallest
            .fuzz_failure
            .clone()
            .at_most_if(!escaped.is_some_and(is_ours), Severity::Warning);
        replace_last(target, Found { fuzz_failure, ..smallest.clone() });
    }
    learn(target, &case, &smallest);
    Ok(true)
}

/// For a crash that its own case did not repeat: tries those before it, in case one kills after it has answered.
pub async fn blame_earlier(
    link: &mut FuzzConnection<'_>,
    targets: &mut [FuzzTarget<'_>],
    accused: usize,
    recent: &VecDeque<(usize, Case)>,
) -> Result<(), ServerUnreachable> {
    let briefly = recent.iter().rev().map(|suspect| (suspect, AFTERMATH));
    let longer = recent.iter().rev().take(WATCHED_LONGER).map(|suspect| (suspect, LONG_AFTERMATH));
    for ((index, case), moment) in briefly.chain(longer) {
        let target = &targets[*index];
        let reply =
            match link.call(&target.tool, &case.value, target.wait_limit(link.clock)).await? {
                Reply::Ended(answered) => link.aftermath(answered, moment).await?,
                // This time, the crash may have overtaken the answer.
                reply => reply,
            };
        let crash =
            failure::all(target, case, &reply).filter(|_| matches!(reply, Reply::Crashed(_)));
        let Some((Some(fuzz_failure), exchange)) =
            crash.map(|(mut all, exchange)| (all.pop(), exchange))
        else {
            continue;
        };
        let found = Found { is_delayed: true, ..Found::new(fuzz_failure, case, exchange) };
        targets[accused].found.pop();
        let target = &mut targets[*index];
        target.found.push(found.clone());
        let smallest = shrink(link, target, found).await?;
        learn(target, case, &smallest);
        break;
    }
    Ok(())
}

/// Sends a case, and gives the finding if it fails as `like` did.
async fn attempt(
    link: &mut FuzzConnection<'_>,
    target: &FuzzTarget<'_>,
    case: &Case,
    like: &Found,
) -> Result<Option<Found>, ServerUnreachable> {
    // The stderr of a process that has served other calls may hold their traces too.
    let is_retrial = like.fuzz_failure.is(&NO_CRASH) && case.value == like.case.value;
    let mut is_delayed = like.is_delayed;
    let reply = match link.call(&target.tool, &case.value, target.wait_limit(link.clock)).await? {
        // A crash that overtook the answer the first time may follow it now.
        Reply::Ended(answered) if is_delayed || is_retrial => {
            is_delayed = true;
            link.aftermath(answered, AFTERMATH).await?
        }
        reply => reply,
    };
    let Some((symptoms, exchange)) = failure::all(target, case, &reply) else { return Ok(None) };
    let place = |case: &Case| case.problem.as_ref().map(|problem| problem.pointer.clone());
    let is_same = |fuzz_failure: &FuzzFailure| {
        (fuzz_failure.key == like.fuzz_failure.key || is_retrial && fuzz_failure.is(&NO_CRASH))
            && (!fuzz_failure.is(&INVALID_REJECTED) || place(case) == place(&like.case))
    };
    let found = |fuzz_failure| Found { is_delayed, ..Found::new(fuzz_failure, case, exchange) };
    Ok(symptoms.into_iter().find(is_same).map(found))
}

/// Improves the tool's last finding, with at most a third of the time that is left.
async fn shrink(
    link: &mut FuzzConnection<'_>,
    target: &mut FuzzTarget<'_>,
    mut best: Found,
) -> Result<Found, ServerUnreachable> {
    link.cx.step(&format!("shrinking a failure of {}", target.tool.name));
    let mut shrinker = target.cases.shrink(&best.case);
    let (reserve, is_crash) = (link.clock.left() * 2 / 3, best.fuzz_failure.is(&NO_CRASH));
    for _ in 0..MAX_CANDIDATES {
        let Some(candidate) = shrinker.propose().filter(|_| link.clock.left() >= reserve) else {
            break;
        };
        let may_be_late = is_crash && !link.is_stale;
        let mut found = attempt(link, target, &candidate, &best).await?;
        if may_be_late && found.is_some() {
            // The server had answered an earlier candidate, which may be what killed it.
            found = attempt(link, target, &candidate, &best).await?;
        }
        if let Some(found) = found {
            shrinker.accept();
            best = Found { case: shrinker.smallest(), ..found };
            replace_last(target, best.clone());
        }
    }
    // Nor may the last candidate's crash fall on the next case.
    link.is_stale |= is_crash;
    best.case = shrinker.smallest();
    replace_last(target, best.clone());
    Ok(best)
}

/// Keeps later cases from finding the same thing again.
fn learn(target: &mut FuzzTarget, first: &Case, smallest: &Found) {
    let (fuzz_failure, is_base) = (&smallest.fuzz_failure, target.is_base(first));
    if is_base && let Some(found) = target.found.last_mut() {
        found.is_plainest = true;
    }
    if fuzz_failure.is_distinct || is_base {
        target.settled.insert(fuzz_failure.key.clone());
    }
    if !first.valid && fuzz_failure.is_breakdown() {
        target.settled.insert(fuzz_failure.rule.id.to_owned());
        target.invalid_casualties += usize::from(fuzz_failure.is(&NO_CRASH));
    }
    if fuzz_failure.is(&NO_CRASH) && is_base {
        target.retire("crashes on its plainest arguments", None, FIX_FIRST);
    } else if fuzz_failure.is(&NO_CRASH) && target.inquiries >= MAX_INQUIRIES {
        target.retire("crashed too often to go on", None, FIX_FIRST);
    } else if fuzz_failure.is_breakdown() && !is_base {
        target.cases.avoid(&smallest.case);
    }
}

fn replace_last(target: &mut FuzzTarget, found: Found) {
    target.found.pop();
    target.found.push(found);
}
