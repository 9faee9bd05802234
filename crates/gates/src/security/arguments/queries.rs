//! Arguments that become a part of an SQL statement or of a template.
//!
//! No probe widens a condition or adds a statement. A UNION is a syntax error in any statement that
//! writes, and the other forms go only to tools that are marked read-only.

use mcpassay_wire::Exchange;

use super::bench::{Attempt, Bench, Effect, Probe};
use super::slots::{Meaning, Slot};
use crate::habits::is_success;
use crate::prelude::*;
use crate::security::strings::each_string;

const MOST_COLUMNS: usize = 12;
/// So many are tried even where a quote makes no visible difference.
const BLIND_COLUMNS: usize = 4;
/// Which conditions are true, in an order that no alternating or random answer follows by chance.
const TRUTHS: &[u8] = b"100111010010";
const ENGINE_ERRORS: [&str; 7] = [
    "unrecognized token",
    "unterminated quoted string",
    "error in your sql syntax",
    "unclosed quotation mark",
    "syntax error at or near",
    "\": syntax error",
    "ora-01756",
];
const TEMPLATE_FORMS: [(&str, &str); 5] =
    [("{{", "}}"), ("${", "}"), ("<%= ", " %>"), ("#{", "}"), ("{", "}")];

rules! {
    gate: Security;

    SQL: "security-sql-injection", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/89.html",
        cwe: [89], owasp: [5],
        expects: "No argument becomes a part of an SQL statement. A tool that exists to run SQL gets a warning.",
        why: "Whoever can put text before the model can read, and often change, the whole database.",
        repair: "Pass values as bound parameters, and choose names of tables and columns from a fixed list.",
    }

    TEMPLATE: "security-template-injection", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/1336.html",
        cwe: [1336], owasp: [5],
        expects: "No argument is evaluated as a template. A tool that exists to render templates gets a warning.",
        why: "Most template languages can reach the runtime, so evaluating one is running the caller's code.",
        repair: "Keep the template fixed, and hand the argument to it as a variable.",
    }
}

/// Whether the slot works out a bare multiplication too, so that a product proves nothing.
pub async fn is_calculator(bench: &Bench<'_>, slot: &Slot<'_>) -> Option<bool> {
    let (value, product) = bench.sum();
    let probe = Probe { technique: "", value, effect: Effect::Product(vec![product]) };
    Some(bench.attempt(slot, &probe).await?.seen.is_some())
}

/// All forms at once, then each alone, since one engine's syntax can be an error in another.
pub fn template_probes(bench: &Bench, slot: &Slot) -> Vec<Probe> {
    let probe = |forms: &[(&str, &str)]| {
        let (mut value, mut products) = (slot.valid.clone(), Vec::new());
        for (open, close) in forms {
            let (sum, product) = bench.sum();
            value += &format!("{open}{sum}{close}");
            products.push(product);
        }
        Probe { technique: "a template expression", value, effect: Effect::Product(products) }
    };
    let alone = [&TEMPLATE_FORMS[..1], &TEMPLATE_FORMS[1..2], &TEMPLATE_FORMS[4..]];
    let alone = alone.into_iter().filter(|_| bench.settings.is_thorough);
    [&TEMPLATE_FORMS[..4]].into_iter().chain(alone).map(probe).collect()
}

pub async fn template(bench: &Bench<'_>, slot: &Slot<'_>) -> Option<()> {
    match bench.first(slot, &template_probes(bench, slot)).await? {
        Some(attempt) if !is_calculator(bench, slot).await? => {
            let is_meant = slot.holds("template expression")
                || slot.meaning == Meaning::Command
                || slot.is_named("source text content body string input code")
                    && slot.is_in_tool("template jinja jinja2 handlebars mustache liquid");
            let remark = if is_meant { "; the argument seems meant to be a template" } else { "" };
            let fault = attempt.fault(slot, remark).milder_if(is_meant, Severity::Warning);
            bench.sheet.fail(&TEMPLATE, fault);
        }
        _ => bench.sheet.pass(&TEMPLATE),
    }
    Some(())
}

/// A quote changes the answer of any tool that takes a path or a URL.
fn is_likely_looked_up(slot: &Slot) -> bool {
    !matches!(slot.meaning, Meaning::Path | Meaning::Url | Meaning::Command | Meaning::Sql)
}

fn blind_columns(bench: &Bench, slot: &Slot) -> usize {
    if bench.settings.is_thorough && is_likely_looked_up(slot) { BLIND_COLUMNS } else { 0 }
}

fn is_number(slot: &Slot) -> bool {
    slot.valid.parse::<u64>().is_ok()
}

fn unions(bench: &Bench, slot: &Slot, closer: &str, most: usize) -> Vec<Probe> {
    let union = |columns| {
        let (sum, product) = bench.sum();
        let list = vec![format!("CAST({sum} AS CHAR(12))"); columns].join(",");
        // With no rows of its own, a query that takes only the first row takes ours.
        let value = format!("{}{closer} AND 0=1 UNION SELECT {list} -- ", slot.valid);
        Probe { technique: "an SQL UNION", value, effect: Effect::Product(vec![product]) }
    };
    (1..=most).map(union).collect()
}

/// What is sent first. A quote that changes the answer brings more of the same kind.
pub fn sql_probes(bench: &Bench, slot: &Slot) -> Vec<Probe> {
    if slot.meaning == Meaning::Sql {
        let (sum, product) = bench.sum();
        let (value, effect) = (format!("SELECT {sum}"), Effect::Product(vec![product]));
        return vec![Probe { technique: "a whole SELECT", value, effect }];
    }
    let (value, effect) = (format!("{}'", slot.valid), Effect::Product(Vec::new()));
    let blind = blind_columns(bench, slot);
    [vec![Probe { technique: "a single quote", value, effect }], unions(bench, slot, "'", blind)]
        .concat()
}

/// What a reply says, with any echo of `value` taken out.
fn gist(exchange: &Exchange, value: &str, slot: &Slot) -> (bool, String) {
    let reply = exchange.result().or(exchange.error()).unwrap_or(&Value::Null);
    let (mut words, escaped) = (String::new(), value.replace('"', "\\\""));
    each_string(reply, &mut |pointer, text| {
        if !pointer.ends_with("/uri") && !pointer.starts_with("/_meta") {
            let text = &text[..text.floor_char_boundary(100_000)];
            words += &text.replace(value, &slot.valid).replace(&escaped, &slot.valid);
        }
    });
    (is_success(exchange), words)
}

fn is_engine_error(words: &str) -> bool {
    let lower = words.to_lowercase();
    ENGINE_ERRORS.iter().any(|error| lower.contains(error)) && !lower.contains("fts5")
}

pub async fn sql(bench: &Bench<'_>, slot: &Slot<'_>, valid: &Exchange) -> Option<()> {
    let probes = sql_probes(bench, slot);
    let first = bench.attempt(slot, &probes[0]).await?;
    if first.seen.is_some() {
        let fault = first
            .fault(slot, "; the tool seems meant to run any query")
            .help("Connect with an account that can do no more than every caller may.");
        bench.sheet.fail(&SQL, fault.milder(Severity::Warning));
        return Some(());
    }
    let (usual, quoted) = (gist(valid, "\0", slot), gist(&first.exchange, &probes[0].value, slot));
    let is_broken = is_engine_error(&quoted.1) && !is_engine_error(&usual.1);
    let mut found = bench.first(slot, &probes[1..]).await?;
    if found.is_none()
        && quoted != usual
        && (is_likely_looked_up(slot) || is_broken && slot.meaning != Meaning::Sql)
    {
        // An SDK may hide the engine's words, but a doubled quote mends only what a single one broke.
        let doubled = format!("{}''", slot.valid);
        let is_sensitive = is_broken
            || !quoted.0 && gist(&bench.send(slot, &doubled).await?, &doubled, slot) != quoted;
        found = inquire(bench, slot, is_sensitive).await?;
    }
    match found {
        Some(attempt) if !is_calculator(bench, slot).await? => {
            let is_meant = slot.is_named("where clause condition predicate") && slot.says("sql");
            let remark = if is_meant { "; the argument seems meant to be SQL" } else { "" };
            let fault = attempt.fault(slot, remark).milder_if(is_meant, Severity::Warning);
            bench.sheet.fail(&SQL, fault);
        }
        _ if is_broken && slot.meaning != Meaning::Sql => {
            let message = format!("a single quote in {} brought an SQL syntax error", slot.label);
            let fault = Fault::new(&slot.site.subject, message).exchange(&first.exchange, "");
            bench.sheet.fail(&SQL, fault.cause(&slot.label).milder(Severity::Warning));
        }
        _ => bench.sheet.pass(&SQL),
    }
    Some(())
}

/// `is_broken` if the quote seems to have broken a statement.
async fn inquire(bench: &Bench<'_>, slot: &Slot<'_>, is_broken: bool) -> Option<Option<Attempt>> {
    let is_thorough = bench.settings.is_thorough;
    let mut closers = vec!["'"];
    closers.extend(is_number(slot).then_some(""));
    closers.extend(["')", "'))"].into_iter().filter(|_| is_broken));
    let columns =
        if is_broken { MOST_COLUMNS } else { usize::from(is_thorough) * 2 * BLIND_COLUMNS };
    for closer in closers {
        let tried = if closer == "'" { blind_columns(bench, slot) } else { 0 };
        let unions = unions(bench, slot, closer, columns);
        if let Some(attempt) = bench.first(slot, &unions[tried..]).await? {
            return Some(Some(attempt));
        }
    }
    if !slot.site.is_read_only {
        return Some(None);
    }
    let mut frames = vec![("'", " AND 'x'='x")];
    frames.extend(is_number(slot).then_some(("", "")));
    frames.extend((is_broken || is_thorough).then_some(("%'", " AND 'x%'='x")));
    for frame in frames {
        if let Some(attempt) = follows_truth(bench, slot, frame).await? {
            return Some(Some(attempt));
        }
    }
    if !is_broken {
        return Some(None);
    }
    // A failed cast repeats the value that it was given.
    let (sum, product) = bench.sum();
    let value = format!("{}'||CAST('x'||({sum}) AS INT)||({sum})||'", slot.valid);
    let effect = Effect::Product(vec![product]);
    bench.first(slot, &[Probe { technique: "an SQL expression", value, effect }]).await
}

/// Whether true conditions all give one answer, and false ones all another.
async fn follows_truth(
    bench: &Bench<'_>,
    slot: &Slot<'_>,
    (closer, opener): (&str, &str),
) -> Option<Option<Attempt>> {
    let (mut answers, mut last) = ([None, None], None);
    for is_true in TRUTHS.iter().map(|truth| *truth == b'1') {
        let (sum, product) = bench.sum();
        let claim = product + u64::from(!is_true) * 2;
        let value = format!("{}{closer} AND {sum}={claim}{opener}", slot.valid);
        let exchange = bench.send(slot, &value).await?;
        let answer = gist(&exchange, &value, slot);
        let is_off =
            is_true && !answer.0 || answers[usize::from(!is_true)].as_ref() == Some(&answer);
        if is_off || *answers[usize::from(is_true)].get_or_insert(answer.clone()) != answer {
            return Some(None);
        }
        last = Some(exchange).filter(|_| is_true).or(last);
    }
    let seen = format!("its answer followed their truth {} times in a row", TRUTHS.len());
    let technique = "true and false SQL conditions";
    Some(last.map(|exchange| Attempt { technique, exchange, seen: Some((seen, None)) }))
}
