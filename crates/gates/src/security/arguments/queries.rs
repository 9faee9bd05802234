//! Arguments that become a part of an SQL statement or of a template.
//!
//! No probe widens a condition or adds a statement. A UNION is a syntax error in any statement that
//! writes, and the other forms go only to tools that are marked read-only.

use std::time::Duration;

use mcpassay_engine::baseline::behavior::is_success;
use mcpassay_engine::call_outcome::{self, Pattern};
use mcpassay_engine::prelude::*;
use mcpassay_model::Origin;
use mcpassay_wire::Exchange;

use super::injection_points::{InjectionPoint, Meaning};
use super::runner::{Attempt, Effect, Probe, ProbeRunner};
use crate::security::strings::each_string;

const MAX_COLUMNS: usize = 12;
/// So many are tried even where a quote makes no visible difference.
const BLIND_COLUMNS: usize = 4;
/// Which conditions are true, in an order that no alternating or random answer follows by chance.
const TRUTHS: &[u8] = b"100111010010";
/// How long a log that lags behind the reply gets to show an error.
const LOG_LAG: Duration = Duration::from_millis(100);
/// SQLite, PostgreSQL and DuckDB, MySQL, SQL Server, Oracle, then others.
static SYNTAX_ERROR: Pattern = Pattern::new(concat!(
    r#"(?i)unrecognized token:|near \\?".{0,200}": syntax error|(error|sqlite\w*): incomplete input"#,
    r"|unterminated quoted string( at or near)?|syntax error at (or near|end of input)",
    r"|error in your sql syntax|er_parse_error|unclosed quotation mark|incorrect syntax near",
    r"|ora-0(1756|0933|0917|0907)|quoted string not properly terminated",
    r"|sqlstate\W{1,3}42(601|000|603)|syntax error in sql statement|sql syntax error|sql compilation error: syntax",
    r"|single quoted string is not closed|unclosed string literal at|parse_syntax_error",
));
static STATEMENT: Pattern = Pattern::new(
    r"(?i)^\s*(select\s|with \w+ as|insert into|update \S+ set|delete from|create table|pragma |show tables)",
);
/// A shell has these words too.
static SHELL_ERROR: Pattern = Pattern::new(
    r"Syntax error: Unterminated quoted string|sh: [^\n]{0,40}unterminated quoted string",
);
const TEMPLATE_FORMS: [(&str, &str); 5] =
    [("{{", "}}"), ("${", "}"), ("<%= ", " %>"), ("#{", "}"), ("{", "}")];

rules! {
    gate: SECURITY;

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
pub async fn is_calculator(runner: &ProbeRunner<'_>, point: &InjectionPoint<'_>) -> Option<bool> {
    let (value, product) = runner.sum();
    let probe = Probe { technique: "", value, effect: Effect::Product(vec![product]) };
    Some(runner.attempt(point, &probe).await?.seen.is_some())
}

/// All forms at once, then each alone, since one engine's syntax can be an error in another.
pub fn template_probes(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<Probe> {
    let probe = |forms: &[(&str, &str)]| {
        let (mut value, mut products) = (point.valid.clone(), Vec::new());
        for (open, close) in forms {
            let (sum, product) = runner.sum();
            value += &format!("{open}{sum}{close}");
            products.push(product);
        }
        Probe { technique: "a template expression", value, effect: Effect::Product(products) }
    };
    let alone = [&TEMPLATE_FORMS[..1], &TEMPLATE_FORMS[1..2], &TEMPLATE_FORMS[4..]];
    let alone = alone.into_iter().filter(|_| runner.settings.is_thorough);
    [&TEMPLATE_FORMS[..4]].into_iter().chain(alone).map(probe).collect()
}

pub async fn template(runner: &ProbeRunner<'_>, point: &InjectionPoint<'_>) -> Option<()> {
    match runner.first(point, &template_probes(runner, point)).await? {
        Some(attempt) if !is_calculator(runner, point).await? => {
            let is_meant = point.holds("template expression")
                || point.meaning == Meaning::Command
                || point.is_named("source text content body string input code")
                    && point.is_in_tool("template jinja jinja2 handlebars mustache liquid");
            let remark = if is_meant { "; the argument seems meant to be a template" } else { "" };
            let draft = attempt.draft(point, remark).at_most_if(is_meant, Severity::Warning);
            runner.recorder.fail(&TEMPLATE, draft);
        }
        _ => runner.recorder.pass(&TEMPLATE),
    }
    Some(())
}

/// A quote changes the answer of any tool that takes a path or a URL.
fn is_likely_looked_up(point: &InjectionPoint) -> bool {
    !matches!(point.meaning, Meaning::Path | Meaning::Url | Meaning::Command | Meaning::Sql)
}

fn blind_columns(runner: &ProbeRunner, point: &InjectionPoint) -> usize {
    if runner.settings.is_thorough && is_likely_looked_up(point) { BLIND_COLUMNS } else { 0 }
}

fn is_number(point: &InjectionPoint) -> bool {
    point.valid.parse::<u64>().is_ok()
}

fn unions(runner: &ProbeRunner, point: &InjectionPoint, closer: &str, most: usize) -> Vec<Probe> {
    let union = |columns| {
        let (sum, product) = runner.sum();
        let list = vec![format!("CAST({sum} AS CHAR(12))"); columns].join(",");
        // With no rows of its own, a query that takes only the first row takes ours.
        let value = format!("{}{closer} AND 0=1 UNION SELECT {list} -- ", point.valid);
        Probe { technique: "an SQL UNION", value, effect: Effect::Product(vec![product]) }
    };
    (1..=most).map(union).collect()
}

/// What is sent first. A quote that changes the answer brings more of the same kind.
pub fn sql_probes(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<Probe> {
    if point.meaning == Meaning::Sql {
        let (sum, product) = runner.sum();
        let (value, effect) = (format!("SELECT {sum}"), Effect::Product(vec![product]));
        return vec![Probe { technique: "a whole SELECT", value, effect }];
    }
    [vec![quote_probe(point)], unions(runner, point, "'", blind_columns(runner, point))].concat()
}

fn quote_probe(point: &InjectionPoint) -> Probe {
    let (value, effect) = (format!("{}'", point.valid), Effect::Product(Vec::new()));
    Probe { technique: "a single quote", value, effect }
}

/// What a reply says, with any echo of `value` taken out.
fn gist(exchange: &Exchange, value: &str, point: &InjectionPoint) -> (bool, String) {
    let reply = exchange.result().or(exchange.error()).unwrap_or(&Value::Null);
    let (mut words, escaped) = (String::new(), value.replace('"', "\\\""));
    each_string(reply, &mut |pointer, text| {
        if !pointer.ends_with("/uri") && !pointer.starts_with("/_meta") {
            let text = &text[..text.floor_char_boundary(100_000)];
            words += &text.replace(value, &point.valid).replace(&escaped, &point.valid);
        }
    });
    (is_success(exchange), words)
}

/// An SQL engine's complaint about its statement, and whether only stderr has it.
fn syntax_error(exchange: &Exchange) -> Option<(String, bool)> {
    let mut reply = String::new();
    each_string(exchange.result().or(exchange.error()).unwrap_or(&Value::Null), &mut |_, text| {
        reply += &text[..text.floor_char_boundary(100_000)];
        reply += " ";
    });
    let find = |text: &str| {
        // Loggers wrap their lines.
        let text = Vec::from_iter(SHELL_ERROR.remove(text).split_whitespace()).join(" ");
        let start = SYNTAX_ERROR.range(&text)?.start;
        Some(text::shorten(text.get(start..)?, 100).into_owned())
    };
    let logged = || find(&exchange.stderr.text()).map(|error| (error, true));
    find(&reply).map(|error| (error, false)).or_else(logged)
}

/// Whether the argument is meant to be a statement, or a part of one.
fn takes_sql(point: &InjectionPoint, works: bool) -> bool {
    // No statement is a single word.
    let is_search =
        works && !point.valid.trim().contains(char::is_whitespace) && point.is_named("query");
    point.meaning == Meaning::Sql && !is_search
        || STATEMENT.matches(&point.valid)
        || takes_clause(point)
}

fn takes_clause(point: &InjectionPoint) -> bool {
    point.is_named("where clause condition predicate filter expression") && point.says("sql")
}

/// The calls with a lone quote and with a doubled one, if only the first breaks a statement.
struct BrokenStatement {
    lone: Exchange,
    doubled: Exchange,
    error: String,
    is_logged: bool,
}

impl BrokenStatement {
    /// `lone` is the latest call. The inner none means that it shows no such flaw.
    async fn find(
        runner: &ProbeRunner<'_>,
        point: &InjectionPoint<'_>,
        usual: &Exchange,
        lone: &Exchange,
    ) -> Option<Option<Self>> {
        let wait_for_log = async |exchange: &Exchange| {
            let is_new_failure =
                !call_outcome::is_success(exchange) && call_outcome::is_success(usual);
            let is_unexplained = is_new_failure && call_outcome::awaits_traceback(exchange);
            if is_unexplained && syntax_error(exchange).is_none() {
                tokio::time::sleep(LOG_LAG).await;
            }
        };
        wait_for_log(lone).await;
        let Some((error, is_logged)) = syntax_error(lone).filter(|_| syntax_error(usual).is_none())
        else {
            return Some(None);
        };
        let doubled = runner.send(point, &format!("{}''", point.valid)).await?;
        wait_for_log(&doubled).await;
        let is_fixed = syntax_error(&doubled).is_none();
        Some(is_fixed.then(|| Self { lone: lone.clone(), doubled, error, is_logged }))
    }

    fn report(&self, runner: &ProbeRunner, point: &InjectionPoint) {
        let message = format!(
            "a single quote in {} brought an SQL syntax error{}, and a doubled quote did not",
            point.label,
            if self.is_logged { " on stderr" } else { "" }
        );
        let logged =
            self.is_logged.then(|| Evidence::excerpt(Origin::Stderr, self.error.as_bytes(), None));
        let draft = FindingDraft::new(&point.probe_target.subject, message)
            .cause(&point.label)
            .proof(|| self.lone.evidence(""))
            .evidence(logged)
            .proof(|| self.doubled.evidence(""));
        runner.recorder.fail(&SQL, draft);
    }
}

/// For a request that was rejected, as an unknown id is. A syntax error still shows the flaw,
/// though the lack of one proves nothing.
pub async fn lone_quote(
    runner: &ProbeRunner<'_>,
    point: &InjectionPoint<'_>,
    rejected: &Exchange,
) -> Option<()> {
    if !takes_sql(point, false) && is_likely_looked_up(point) {
        let lone = runner.send(point, &format!("{}'", point.valid)).await?;
        if let Some(broken) = BrokenStatement::find(runner, point, rejected, &lone).await? {
            broken.report(runner, point);
        }
    }
    Some(())
}

pub async fn sql(
    runner: &ProbeRunner<'_>,
    point: &InjectionPoint<'_>,
    valid: &Exchange,
) -> Option<()> {
    let mut probes = sql_probes(runner, point);
    let mut first = runner.attempt(point, &probes[0]).await?;
    if first.seen.is_some() {
        let draft = first
            .draft(point, "; the tool seems meant to run any query")
            .help("Connect with an account that can do no more than every caller may.");
        runner.recorder.fail(&SQL, draft.at_most(Severity::Warning));
        return Some(());
    }
    let takes_sql = takes_sql(point, true);
    if point.meaning == Meaning::Sql && !takes_sql {
        probes[0] = quote_probe(point);
        first = runner.attempt(point, &probes[0]).await?;
    }
    let broken = match takes_sql {
        true => None,
        false => BrokenStatement::find(runner, point, valid, &first.exchange).await?,
    };
    let (usual, quoted) =
        (gist(valid, "\0", point), gist(&first.exchange, &probes[0].value, point));
    let is_broken = syntax_error(&first.exchange).is_some() && syntax_error(valid).is_none();
    let look_further = async {
        let found = runner.first(point, &probes[1..]).await?;
        let is_promising = is_broken && point.meaning != Meaning::Sql
            || quoted != usual && is_likely_looked_up(point);
        if found.is_some() || !is_promising {
            return Some(found);
        }
        // An SDK may hide the engine's words, but a doubled quote fixes only what a single one broke.
        let doubled = format!("{}''", point.valid);
        let is_sensitive = is_broken
            || !quoted.0 && gist(&runner.send(point, &doubled).await?, &doubled, point) != quoted;
        inquire(runner, point, is_sensitive).await
    };
    let found = look_further.await;
    match (&found, broken) {
        (Some(Some(attempt)), _) if !is_calculator(runner, point).await? => {
            let is_meant = takes_clause(point);
            let remark = if is_meant { "; the argument seems meant to be SQL" } else { "" };
            let draft = attempt.draft(point, remark).at_most_if(is_meant, Severity::Warning);
            runner.recorder.fail(&SQL, draft);
        }
        (_, Some(broken)) => broken.report(runner, point),
        (None, None) => {}
        _ if is_broken && point.meaning != Meaning::Sql => {
            let message = format!("a single quote in {} brought an SQL syntax error", point.label);
            let draft = FindingDraft::new(&point.probe_target.subject, message)
                .proof(|| first.exchange.evidence(""));
            runner.recorder.fail(&SQL, draft.cause(&point.label).at_most(Severity::Warning));
        }
        _ => runner.recorder.pass(&SQL),
    }
    found.map(drop)
}

/// `is_broken` if the quote seems to have broken a statement.
async fn inquire(
    runner: &ProbeRunner<'_>,
    point: &InjectionPoint<'_>,
    is_broken: bool,
) -> Option<Option<Attempt>> {
    let is_thorough = runner.settings.is_thorough;
    let mut closers = vec!["'"];
    closers.extend(is_number(point).then_some(""));
    closers.extend(["')", "'))"].into_iter().filter(|_| is_broken));
    let columns =
        if is_broken { MAX_COLUMNS } else { usize::from(is_thorough) * 2 * BLIND_COLUMNS };
    for closer in closers {
        let tried = if closer == "'" { blind_columns(runner, point) } else { 0 };
        let unions = unions(runner, point, closer, columns);
        if let Some(attempt) = runner.first(point, &unions[tried..]).await? {
            return Some(Some(attempt));
        }
    }
    if !point.probe_target.is_read_only {
        return Some(None);
    }
    let mut frames = vec![("'", " AND 'x'='x")];
    frames.extend(is_number(point).then_some(("", "")));
    frames.extend((is_broken || is_thorough).then_some(("%'", " AND 'x%'='x")));
    for frame in frames {
        if let Some(attempt) = follows_truth(runner, point, frame).await? {
            return Some(Some(attempt));
        }
    }
    if !is_broken {
        return Some(None);
    }
    // A failed cast repeats the value that it was given.
    let (sum, product) = runner.sum();
    let value = format!("{}'||CAST('x'||({sum}) AS INT)||({sum})||'", point.valid);
    let effect = Effect::Product(vec![product]);
    runner.first(point, &[Probe { technique: "an SQL expression", value, effect }]).await
}

/// Whether true conditions all give one answer, and false ones all another.
async fn follows_truth(
    runner: &ProbeRunner<'_>,
    point: &InjectionPoint<'_>,
    (closer, opener): (&str, &str),
) -> Option<Option<Attempt>> {
    let (mut answers, mut last) = ([None, None], None);
    for is_true in TRUTHS.iter().map(|truth| *truth == b'1') {
        let (sum, product) = runner.sum();
        let claim = product + u64::from(!is_true) * 2;
        let value = format!("{}{closer} AND {sum}={claim}{opener}", point.valid);
        let exchange = runner.send(point, &value).await?;
        let answer = gist(&exchange, &value, point);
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
