//! Looking into a failure: does it repeat, and what are the smallest arguments that show it?
//!
//! A finding is written down at once and then improved, so that it stands if time runs out or the user interrupts.

use std::collections::VecDeque;
use std::time::Duration;

use mcpassay_schema::Case;
use mcpassay_wire::{Exchange, Failure};

use super::finding::Found;
use super::link::{Gone, Link, Reply};
use super::specimen::Specimen;
use super::symptom::{self, Symptom};
use super::{INTEGERS_EXACT, INVALID_REFUSED, NO_CRASH, TEXT_INTACT, fidelity};
use crate::prelude::*;

const MOST_INQUIRIES: usize = 40;
const MOST_CANDIDATES: usize = 400;
/// How long after its reply a call may still be blamed for a crash.
const AFTERMATH: Duration = Duration::from_millis(150);
/// If that blames none, the last few calls get longer, since a busy machine can delay a crash.
const LONG_AFTERMATH: Duration = Duration::from_secs(1);
const WATCHED_LONGER: usize = 3;
const MEND_FIRST: &str = "Mend the faults above, and run again.";

/// Whether a symptom could tell us something new.
pub fn is_news(specimen: &Specimen, case: &Case, symptom: &Symptom) -> bool {
    // Each crash costs a restart, so we must learn to avoid even a known one.
    let is_known = specimen.settled.contains(&symptom.key)
        || !case.valid && symptom.is_breakdown() && specimen.settled.contains(symptom.rule.id);
    symptom.is(&NO_CRASH) || !is_known && specimen.inquiries < MOST_INQUIRIES
}

/// False if the same arguments did not fail again.
pub async fn pursue(
    link: &mut Link<'_>,
    specimen: &mut Specimen<'_>,
    first: Found,
) -> Result<bool, Gone> {
    let (case, key) = (first.case.clone(), first.symptom.key.clone());
    if first.symptom.is(&INTEGERS_EXACT)
        && !fidelity::confirm_rounding(link, specimen, &case).await?
    {
        // Another argument of the tool may still be rounded, but the walk comes to each of them.
        specimen.settled.extend((!case.systematic).then_some(key));
        return Ok(true);
    }
    specimen.inquiries += 1;
    let (is_crash, is_note) =
        (first.symptom.is(&NO_CRASH), first.symptom.severity == Severity::Note);
    // A server that could not be reached never saw these arguments.
    let has_arrived = !matches!(first.exchange.failure(), Some(Failure::Unreachable(_)));
    // Until it repeats, the loss of a distant server may be the network's doing.
    let is_doubtful = is_crash && !link.visit.run.server.is_local();
    let symptom = first.symptom.clone().milder_if(is_doubtful, Severity::Warning);
    specimen.found.push(Found { symptom, is_repeatable: has_arrived, ..first.clone() });
    if is_note {
        specimen.settled.insert(key);
        return Ok(true);
    }
    let Some(again) = attempt(link, specimen, &case, &first).await? else {
        if !is_crash {
            specimen.settled.insert(key);
        }
        replace_last(specimen, Found { is_repeatable: false, ..first });
        return Ok(false);
    };
    replace_last(specimen, again.clone());
    let smallest = shrink(link, specimen, again).await?;

    if smallest.symptom.is(&TEXT_INTACT) {
        let escaped = fidelity::escaped(link, specimen, &smallest.case).await?;
        let is_ours =
            |exchange: Exchange| fidelity::symptoms(&smallest.case.value, &exchange).is_empty();
        // If the spelling makes no difference, converting text may be what the tool is for.
        let symptom =
            smallest.symptom.clone().milder_if(!escaped.is_some_and(is_ours), Severity::Warning);
        replace_last(specimen, Found { symptom, ..smallest.clone() });
    }
    learn(specimen, &case, &smallest);
    Ok(true)
}

/// For a crash that its own case did not repeat: tries those before it, in case one kills after it has answered.
pub async fn blame_earlier(
    link: &mut Link<'_>,
    specimens: &mut [Specimen<'_>],
    accused: usize,
    recent: &VecDeque<(usize, Case)>,
) -> Result<(), Gone> {
    let briefly = recent.iter().rev().map(|suspect| (suspect, AFTERMATH));
    let longer = recent.iter().rev().take(WATCHED_LONGER).map(|suspect| (suspect, LONG_AFTERMATH));
    for ((index, case), moment) in briefly.chain(longer) {
        let specimen = &specimens[*index];
        let reply =
            match link.call(&specimen.tool, &case.value, specimen.patience(link.clock)).await? {
                Reply::Ended(answered) => link.aftermath(answered, moment).await?,
                // This time, the crash may have overtaken the answer.
                reply => reply,
            };
        let crash =
            symptom::all(specimen, case, &reply).filter(|_| matches!(reply, Reply::Crashed(_)));
        let Some((Some(symptom), exchange)) =
            crash.map(|(mut all, exchange)| (all.pop(), exchange))
        else {
            continue;
        };
        let found = Found { is_delayed: true, ..Found::new(symptom, case, exchange) };
        specimens[accused].found.pop();
        let specimen = &mut specimens[*index];
        specimen.found.push(found.clone());
        let smallest = shrink(link, specimen, found).await?;
        learn(specimen, case, &smallest);
        break;
    }
    Ok(())
}

/// Sends a case, and gives the finding if it fails as `like` did.
async fn attempt(
    link: &mut Link<'_>,
    specimen: &Specimen<'_>,
    case: &Case,
    like: &Found,
) -> Result<Option<Found>, Gone> {
    // The stderr of a process that has served other calls may hold their traces too.
    let is_retrial = like.symptom.is(&NO_CRASH) && case.value == like.case.value;
    let mut is_delayed = like.is_delayed;
    let reply = match link.call(&specimen.tool, &case.value, specimen.patience(link.clock)).await? {
        // A crash that overtook the answer the first time may follow it now.
        Reply::Ended(answered) if is_delayed || is_retrial => {
            is_delayed = true;
            link.aftermath(answered, AFTERMATH).await?
        }
        reply => reply,
    };
    let Some((symptoms, exchange)) = symptom::all(specimen, case, &reply) else { return Ok(None) };
    let place = |case: &Case| case.problem.as_ref().map(|problem| problem.pointer.clone());
    let is_same = |symptom: &Symptom| {
        (symptom.key == like.symptom.key || is_retrial && symptom.is(&NO_CRASH))
            && (!symptom.is(&INVALID_REFUSED) || place(case) == place(&like.case))
    };
    let found = |symptom| Found { is_delayed, ..Found::new(symptom, case, exchange) };
    Ok(symptoms.into_iter().find(is_same).map(found))
}

/// Improves the tool's last finding, with at most a third of the time that is left.
async fn shrink(
    link: &mut Link<'_>,
    specimen: &mut Specimen<'_>,
    mut best: Found,
) -> Result<Found, Gone> {
    link.visit.step(&format!("shrinking a failure of {}", specimen.tool.name));
    let mut shrinker = specimen.cases.shrink(&best.case);
    let (reserve, is_crash) = (link.clock.left() * 2 / 3, best.symptom.is(&NO_CRASH));
    for _ in 0..MOST_CANDIDATES {
        let Some(candidate) = shrinker.propose().filter(|_| link.clock.left() >= reserve) else {
            break;
        };
        let may_be_late = is_crash && !link.is_stale;
        let mut found = attempt(link, specimen, &candidate, &best).await?;
        if may_be_late && found.is_some() {
            // The server had answered an earlier candidate, which may be what killed it.
            found = attempt(link, specimen, &candidate, &best).await?;
        }
        if let Some(found) = found {
            shrinker.accept();
            best = Found { case: shrinker.smallest(), ..found };
            replace_last(specimen, best.clone());
        }
    }
    // Nor may the last candidate's crash fall on the next case.
    link.is_stale |= is_crash;
    best.case = shrinker.smallest();
    replace_last(specimen, best.clone());
    Ok(best)
}

/// Keeps later cases from finding the same thing again.
fn learn(specimen: &mut Specimen, first: &Case, smallest: &Found) {
    let (symptom, is_base) = (&smallest.symptom, specimen.is_base(first));
    if is_base && let Some(found) = specimen.found.last_mut() {
        found.is_plainest = true;
    }
    if symptom.is_distinct || is_base {
        specimen.settled.insert(symptom.key.clone());
    }
    if !first.valid && symptom.is_breakdown() {
        specimen.settled.insert(symptom.rule.id.to_owned());
        specimen.invalid_casualties += usize::from(symptom.is(&NO_CRASH));
    }
    if symptom.is(&NO_CRASH) && is_base {
        specimen.retire("crashes on its plainest arguments", None, MEND_FIRST);
    } else if symptom.is(&NO_CRASH) && specimen.inquiries >= MOST_INQUIRIES {
        specimen.retire("crashed too often to go on", None, MEND_FIRST);
    } else if symptom.is_breakdown() && !is_base {
        specimen.cases.avoid(&smallest.case);
    }
}

fn replace_last(specimen: &mut Specimen, found: Found) {
    specimen.found.pop();
    specimen.found.push(found);
}
