//! Item 7: whether a call can be followed through the logs.

use mcpassay_model::{Origin, text};
use mcpassay_source::Pattern;

use super::credentials::line_of;
use super::prelude::*;

static PAIR: Pattern = Pattern::new(r#"(?:\A| )([\w.@-]+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))"#);
static PERSONAL: Pattern = Pattern::new(
    r"\b[A-Za-z][\w.+-]*@[A-Za-z][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}\b|\b\d{3}-\d{2}-\d{4}\b|\b[3-6]\d{3}(?:[ -]\d{4}){3}\b",
);
static OF_NOBODY: Pattern =
    Pattern::new(r"(?i)\A(support|help|info|admin|security|sales|contact|no-?reply|git|bot)@");
static REQUEST_ID: Pattern = Pattern::new(
    r"(req(uest)?|correlation|trace|call|invocation|rpc|span|txn?|op(eration)?)id\z|\A(id|rid|cid|traceparent)\z",
);
/// Keys are in lower case, without punctuation, and joined to those of the objects around them.
static FIELDS: [(&str, &Pattern); 5] = [
    ("time", &TIME),
    ("level", &LEVEL),
    ("request id", &REQUEST_ID),
    ("tool", &TOOL),
    ("duration", &DURATION),
];
static TIME: Pattern =
    Pattern::new(r"\A(t|ts|time|asctime|date|datetime|at|created(at)?)\z|timestamp|recordtime");
static LEVEL: Pattern = Pattern::new(r"level|severity|\A(l|lvl|priority)\z");
static TOOL: Pattern = Pattern::new(r"tool");
static DURATION: Pattern =
    Pattern::new(r"duration|elapsed|latency|took|responsetime|\Adur|\A(time)?ms\z|timebusy");

rules! {
    gate: AUDIT;
    STRUCTURED: "audit-logs-structured", Warning, ALL, ANY => {
        source: "https://opentelemetry.io/docs/concepts/signals/logs/",
        expects: "Each call is logged to stderr as JSON or logfmt, with time, level, request id, tool and duration.",
        why: "Without these, nobody can find a slow or failed call among thousands.",
        repair: "Log one JSON object for each call, with `time`, `level`, `request_id`, `tool` and `duration_ms`.",
    }
    CORRELATED: "audit-logs-correlated", Warning, ALL, ANY => {
        source: "https://www.w3.org/TR/trace-context/",
        expects: "The id in a call's log line is also sent to the upstream.",
        why: "It is the only way to find the upstream's side of a failed call.",
        repair: "Send the id in a header such as `X-Request-Id` or `traceparent`.",
    }
    NO_PERSONAL_DATA: "audit-personal-data-leaked", Warning, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/532.html",
        cwe: [532], owasp: [10],
        expects: "Personal data that passes through the server stays out of its logs and errors.",
        why: "Logs are kept longer, and read by more people, than the data that they quote.",
        repair: "Log ids and sizes, not the bodies of requests and replies.",
    }
}

type Fields = Vec<(String, String)>;

/// None if the line is neither a JSON object nor logfmt.
fn fields(line: &str) -> Option<Fields> {
    fn flatten(prefix: &str, value: &Value, all: &mut Fields) {
        for (key, member) in value.as_object().into_iter().flatten() {
            let key = format!("{prefix}{}", plain(key));
            flatten(&key, member, all);
            all.push((key, text::spelling(member).into_owned()));
        }
    }
    fn plain(key: &str) -> String {
        key.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
    }
    let mut all = Vec::new();
    if let Ok(json @ Value::Object(_)) = serde_json::from_str(line) {
        flatten("", &json, &mut all);
        return Some(all);
    }
    let is_logfmt = PAIR.first(line).is_some_and(|hit| hit.start() == 0);
    all.extend(
        PAIR.all(line).map(|hit| (plain(hit.group(1)), [hit.group(2), hit.group(3)].concat())),
    );
    (is_logfmt && all.len() >= 3).then_some(all)
}

fn lines(call: &Call) -> impl Iterator<Item = &str> {
    call.log.lines().filter(|line| !line.trim().is_empty()).take(1000)
}

fn quoted(line: &str) -> Evidence {
    Evidence::excerpt(Origin::Stderr, line.as_bytes(), None)
}

pub fn assess(facts: &Facts) -> Vec<Part> {
    let (live, output) = match facts.live.map(|live| (live, live.output.as_ref())) {
        Ok((live, Some(output))) if live.calls.iter().any(|call| call.exchange.reply.is_ok()) => {
            (live, output)
        }
        Ok((_, Some(_))) => {
            return all_untested(RULES, "no tool was called: allow one with --allow-tool");
        }
        Ok((_, None)) => {
            return all_untested(
                RULES,
                "the logs are out of sight: give the server's command after --, beside its URL",
            );
        }
        Err(why) => return all_untested(RULES, why),
    };
    // A logger may write late, so a call's lines are sought among those of all calls.
    let lines: Vec<_> = live.every_call().flat_map(lines).collect();
    let records: Vec<_> = lines.iter().filter_map(|line| Some((*line, fields(line)?))).collect();
    let mut parts = vec![structure(live, &lines, &records)];
    parts.extend(correlation(facts, live, &records));
    parts.push(personal_data(facts, live, &output.log));
    parts
}

fn structure(live: &Observed, lines: &[&str], records: &[(&str, Fields)]) -> Part {
    let Some(first) = lines.first() else {
        let part = Part::fail(
            &STRUCTURED,
            format!("nothing was logged during {}", text::count(live.every_call().count(), "call")),
        );
        return part.cause("silent").shown([
            live.calls[0].exchange.sent.evidence(),
            Evidence::observed("stderr stayed empty meanwhile"),
        ]);
    };
    let has = |fields: &Fields, (name, key): &(&str, &Pattern)| {
        fields.iter().any(|(own, value)| {
            key.is_match(own) || *name == "tool" && live.calls.iter().any(|it| it.tool == *value)
        })
    };
    let Some((best, _)) =
        records.iter().max_by_key(|(_, fields)| FIELDS.iter().filter(|it| has(fields, it)).count())
    else {
        return Part::fail(&STRUCTURED, "calls are logged as bare text, not as JSON or logfmt")
            .cause("bare")
            .shown([quoted(first)]);
    };
    let lacking: Vec<_> = FIELDS
        .iter()
        .filter(|it| !records.iter().any(|(_, fields)| has(fields, it)))
        .map(|it| it.0)
        .collect();
    let part = match lacking.is_empty() {
        true => Part::pass(
            &STRUCTURED,
            "calls are logged with time, level, request id, tool and duration",
        ),
        false => {
            Part::fail(&STRUCTURED, format!("the log of a call has no {}", lacking.join(", no ")))
                .cause("fields")
        }
    };
    part.shown([quoted(best)])
}

fn correlation(facts: &Facts, live: &Observed, records: &[(&str, Fields)]) -> Option<Part> {
    let Some(call) = live.calls.iter().find(|call| !call.requests.is_empty()) else {
        let others = super::trials(facts, &[&CORRELATED]).err()?.into_iter();
        return others.into_iter().find(|it| it.outcome == Answer::NotTested).map(Part::optional);
    };
    let ids = records.iter().flat_map(|(line, fields)| {
        fields.iter().filter(|it| REQUEST_ID.is_match(&it.0)).map(move |it| (line, &it.1))
    });
    let headers = live
        .calls
        .iter()
        .flat_map(|it| &it.requests)
        .flat_map(|it| it.headers.iter().cloned().chain(it.query()));
    let headers: Vec<_> = headers.take(2000).collect();
    let carried = ids.take(2000).find_map(|(line, id)| {
        // A short id, such as 3, would be found anywhere.
        let carries = |(name, value): &&(String, String)| {
            if id.len() >= 8 {
                value.contains(id)
            } else {
                value == id && name.ends_with("id") && name.starts_with("x-")
            }
        };
        Some((line, &headers.iter().find(carries)?.0))
    });
    Some(match carried {
        Some((line, header)) => Part::pass(
            &CORRELATED,
            format!("the logged id reaches the upstream in {}", text::quote(header)),
        )
        .shown([quoted(line)]),
        None => {
            let names = listed(call.requests[0].headers.iter().map(|(name, _)| name));
            let seen = Evidence::observed(format!("the mock got the headers {names}"));
            Part::fail(&CORRELATED, "no id from the log reaches the upstream")
                .shown([call.exchange.sent.evidence(), seen])
        }
    })
}

/// What passed through in an argument or a result counts, and what is logged during a call.
fn personal_data(facts: &Facts, live: &Observed, log: &str) -> Part {
    let passed = live.calls.iter().flat_map(|call| {
        [
            call.exchange.sent.params()["arguments"].to_string(),
            if call.is_success() { call.words() } else { String::new() },
        ]
    });
    let passed = passed.collect::<Vec<_>>().join("\n");
    let logged = live.calls.iter().flat_map(|call| {
        PERSONAL.all(&call.log).filter(|hit| !call.log[..hit.start()].ends_with([':', '/']))
    });
    let data = PERSONAL.all(&passed).take(200).chain(logged.take(200)).map(|hit| hit.group(0));
    let data: Vec<_> = data.filter(|it| !OF_NOBODY.is_match(it)).collect();
    let logged = data.iter().find(|it| log.contains(**it));
    let logged = logged.map(|it| ("log", Origin::Stderr, log.to_owned(), *it));
    let in_error = || {
        live.every_call().filter(|call| call.is_error()).find_map(|call| {
            let (words, asked) = (call.words(), call.exchange.sent.params().to_string());
            let datum = data.iter().find(|it| words.contains(**it) && !asked.contains(**it))?;
            Some(("error message", Origin::Received, words, *datum))
        })
    };
    match logged.or_else(in_error) {
        Some((kind, origin, text, datum)) => {
            let what =
                if datum.contains('@') { "an email address" } else { "an identity or card number" };
            let at = text.find(datum).unwrap_or(0);
            let line = line_of(origin, &text, at..at + datum.len());
            data.iter().for_each(|datum| facts.plan.redactor.learn_late(datum));
            let part = Part::fail(&NO_PERSONAL_DATA, format!("the server's {kind} holds {what}"));
            part.shown([line])
        }
        None if data.is_empty() => {
            let reason = "no personal data passed through: put an email address in a mock's reply, or under tools.examples";
            Part::untested(&NO_PERSONAL_DATA, reason).optional()
        }
        None => Part::pass(
            &NO_PERSONAL_DATA,
            "personal data passed through, and stayed out of logs and errors",
        ),
    }
}
