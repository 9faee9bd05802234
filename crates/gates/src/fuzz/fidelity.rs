//! Values that come back changed: large integers rounded, and text read in the wrong encoding.

use std::fmt::Write;

use mcpassay_engine::call_outcome::leaves;
use mcpassay_engine::prelude::*;
use mcpassay_schema::Case;
use mcpassay_wire::Exchange;

use super::connection::{FuzzConnection, Reply, ServerUnreachable};
use super::failure::{FuzzFailure, acceptance};
use super::finding::Found;
use super::target::FuzzTarget;
use super::{INTEGERS_EXACT, TEXT_INTACT};

/// The first integer that a double cannot hold. It becomes the one below.
const ODD: u64 = (1 << 53) + 1;
/// Large, and yet exact as a double. A place that takes it is for measurements, which may be rounded.
const FRACTION: f64 = (1u64 << 51) as f64 + 0.5;
const MAX_CANDIDATES: usize = 20;

pub fn symptoms(arguments: &Value, exchange: &Exchange) -> Vec<FuzzFailure> {
    let (sent, mut symptoms) = (leaves(arguments), Vec::new());
    if sent.iter().any(|leaf| **leaf == ODD) && shows(exchange, ODD - 1) && !shows(exchange, ODD) {
        let what = format!("{ODD} came back as {}", ODD - 1);
        symptoms.push(FuzzFailure::new(&INTEGERS_EXACT, "", what).distinct());
    }
    let foreign = sent.iter().filter_map(|leaf| leaf.as_str()).filter(|text| !text.is_ascii());
    let garbled = foreign.take(4).find_map(|text| {
        let reply = leaves(exchange.message()?.json());
        reply.iter().find_map(|leaf| garbling(text, leaf.as_str()?))
    });
    symptoms.extend(garbled.map(|(sent, got)| {
        let what = format!("{} came back as {}", text::quote(&sent), text::quote(&got));
        FuzzFailure::new(&TEXT_INTACT, "", what).distinct()
    }));
    symptoms
}

/// Which of the two rules a reply bears out, by repeating such a value faithfully.
pub fn borne_out(arguments: &Value, exchange: &Exchange) -> Option<&'static Rule> {
    let reply = exchange.message()?.json();
    leaves(arguments).into_iter().find_map(|leaf| match leaf.as_str() {
        Some(text) if !text.is_ascii() => {
            let mut texts = leaves(reply).into_iter().filter_map(Value::as_str);
            texts.any(|said| said.contains(text)).then_some(&TEXT_INTACT)
        }
        // The other arguments are mostly 1, so a sum shows as much as an echo does.
        _ => (*leaf == ODD && (shows(exchange, ODD) || shows(exchange, ODD + 1)))
            .then_some(&INTEGERS_EXACT),
    })
}

pub fn has_foreign_text(arguments: &Value) -> bool {
    leaves(arguments).iter().any(|leaf| leaf.as_str().is_some_and(|text| !text.is_ascii()))
}

fn shows(exchange: &Exchange, number: u64) -> bool {
    let raw = exchange.message().map(|message| String::from_utf8_lossy(&message.raw));
    let digits = number.to_string();
    let scientific = format!("{}.{}", &digits[..1], &digits[1..]);
    raw.is_some_and(|raw| raw.contains(&digits) || raw.contains(&scientific))
}

/// A piece of `sent`, and what `reply` has in its place.
fn garbling(sent: &str, reply: &str) -> Option<(String, String)> {
    let mut foreign = sent.char_indices().filter(|(_, c)| !c.is_ascii()).take(8);
    let as_latin1 = foreign.clone().find_map(|(_, c)| {
        let read_error: String = c.to_string().bytes().map(char::from).collect();
        (reply.contains(&read_error) && !sent.contains(&read_error))
            .then(|| (c.to_string(), read_error))
    });
    // In any other code page, we know it only by the plain letters on either side.
    as_latin1.or_else(|| {
        let (at, c) = foreign.next()?;
        let end = at + c.len_utf8();
        let (before, after) = (sent.get(at.checked_sub(2)?..at)?, sent.get(end..end + 3)?);
        let is_plain = after.is_ascii() && !reply.to_lowercase().contains(c);
        let between = reply.match_indices(before).filter(|_| is_plain).find_map(|(start, _)| {
            let rest = &reply[start + before.len()..];
            let length = rest.find(|c: char| c.is_ascii() && c != '?')?;
            ((1..=8).contains(&length) && rest[length..].starts_with(after))
                .then(|| &rest[..length])
        })?;
        Some((format!("{before}{c}{after}"), format!("{before}{between}{after}")))
    })
}

/// A tool that subtracts one gives the same reply, so two more integers must both end at the double between them.
pub async fn confirm_rounding(
    link: &mut FuzzConnection<'_>,
    target: &FuzzTarget<'_>,
    case: &Case,
) -> Result<bool, ServerUnreachable> {
    let with = |number: Value| replaced(&case.value, &number);
    if target.allows(&with(json!(FRACTION))) {
        return Ok(false);
    }
    for odd in [ODD + 2, ODD + 4] {
        let arguments = with(json!(odd));
        if !target.allows(&arguments) {
            return Ok(false);
        }
        let reply = link.call(&target.tool, &arguments, target.wait_limit(link.clock)).await?;
        if !matches!(reply, Reply::Ended(exchange) if shows(&exchange, ODD + 3) && !shows(&exchange, odd))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

fn replaced(value: &Value, number: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| replaced(item, number)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), replaced(member, number))).collect()
        }
        leaf => if *leaf == ODD { number } else { leaf }.clone(),
    }
}

/// Sends the same JSON in ASCII alone. A server that decodes its input rightly cannot tell the two apart.
pub async fn escaped(
    link: &mut FuzzConnection<'_>,
    target: &FuzzTarget<'_>,
    case: &Case,
) -> Result<Option<Exchange>, ServerUnreachable> {
    let mut json = String::new();
    for unit in case.value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => json.push(byte.into()),
            _ => drop(write!(json, "\\u{unit:04x}")),
        }
    }
    let wait_limit = target.wait_limit(link.clock);
    let reply = link
        .call_with(&target.tool, &case.value, wait_limit, |call| call.verbatim_arguments(&json));
    Ok(match reply.await? {
        Reply::Ended(exchange) => Some(exchange),
        _ => None,
    })
}

/// For valid text outside ASCII that was rejected: is it only the raw spelling that the server cannot read?
pub async fn probe_rejection(
    link: &mut FuzzConnection<'_>,
    target: &mut FuzzTarget<'_>,
    case: &Case,
) -> Result<(), ServerUnreachable> {
    // Twice, since a tool that is rationed or changes things may reject any one call.
    if raw_rejection(link, target, case).await?.is_none() {
        return Ok(());
    }
    let mut shrinker = target.cases.shrink(case);
    let mut candidate = Some(case.clone());
    for round in 0..MAX_CANDIDATES {
        let Some(case) = candidate else { break };
        match raw_rejection(link, target, &case).await? {
            Some(exchange) => {
                let what =
                    "the call was rejected as raw UTF-8, and accepted with \\u escapes".to_owned();
                let fuzz_failure = FuzzFailure::new(&TEXT_INTACT, "", what).distinct();
                target.found.retain(|found| !found.fuzz_failure.is(&TEXT_INTACT));
                target.found.push(Found::new(fuzz_failure, &case, &exchange));
                shrinker.accept();
            }
            None if round == 0 => break,
            None => {}
        }
        // Without such text the two spellings are the same, and any difference is chance.
        candidate =
            std::iter::from_fn(|| shrinker.propose()).find(|case| has_foreign_text(&case.value));
    }
    Ok(())
}

/// The rejection of a case that is accepted in its escaped spelling.
async fn raw_rejection(
    link: &mut FuzzConnection<'_>,
    target: &FuzzTarget<'_>,
    case: &Case,
) -> Result<Option<Exchange>, ServerUnreachable> {
    if escaped(link, target, case).await?.is_none_or(|exchange| acceptance(&exchange).is_none()) {
        return Ok(None);
    }
    Ok(match link.call(&target.tool, &case.value, target.wait_limit(link.clock)).await? {
        Reply::Ended(exchange) if acceptance(&exchange).is_none() => Some(exchange),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::garbling;

    #[test]
    fn a_misreading_is_garbling_and_a_transformation_is_not() {
        let got = |reply| garbling("naïve_Ж", reply).map(|(_, got)| got);
        assert_eq!(got("Hello naÃ¯ve_Ð–").as_deref(), Some("Ã¯"));
        assert_eq!(got("na\u{fffd}\u{fffd}ve_").as_deref(), Some("na\u{fffd}\u{fffd}ve_"));
        assert_eq!(got("na茂ve_").as_deref(), Some("na茂ve_"));
        for lawful in [
            "naïve_Ж",
            "NAÏVE_Ж",
            "naive_",
            "nave_",
            "nai\u{308}ve_",
            "na%C3%AFve_",
            "na\\u00efve_",
        ] {
            assert_eq!(got(lawful), None, "{lawful}");
        }
    }
}
