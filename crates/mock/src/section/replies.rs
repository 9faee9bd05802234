//! Replies and faults, as project files and scenarios write them.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use mcpassay_config::parsers::{self, FilePath, Json, Timeout, Unread, header_name};
use mcpassay_config::schema::{choice, merged, of, string};
use mcpassay_config::{
    FileError, Lazy, Mapping, Node, Parser, Variables, from_lookup, from_node, keys_of, parser,
};
use mcpassay_model::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::selector::{self, SelectorKeys};
use crate::{Answer, MockFault, Reply};

const FAULTS: [&str; 3] = ["hang", "reset", "garbage"];
const MAX_FILE_BYTES: u64 = 64 << 20;

/// What is sent back.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReplyKeys {
    /// An HTTP status.
    status: Option<Lazy<Status>>,
    /// Headers of the reply.
    headers: Option<Lazy<Mapping<Unread, parsers::HeaderValue>>>,
    /// The body, sent as JSON.
    json: Option<Lazy<Json>>,
    /// The body, sent as text.
    body: Option<Lazy<Json>>,
    /// A file that holds the body.
    file: Option<Lazy<BodyFile>>,
    /// Seconds, for Retry-After. The status is then 429 unless given.
    retry_after: Option<Lazy<RetryAfter>>,
    /// How long to wait first, such as 500ms.
    delay: Option<Lazy<Timeout>>,
    /// A fault, in place of a reply.
    fault: Option<Lazy<Word>>,
}

/// Trouble that is laid over the routes.
#[derive(Deserialize, JsonSchema)]
struct FaultKeys {
    /// How many requests it strikes. The default is all.
    times: Option<Lazy<Times>>,
}

parser!(pub(super) FaultEntry -> Option<MockFault>, fault_schema(), |node, vars| fault(node, vars));
parser!(pub(super) ReplyEntry -> Reply, json!({"anyOf": [of::<Word>(), of::<ReplyKeys>()]}), |node, vars| {
    if !node.is_mapping() {
        return Ok(Reply { delay: Duration::ZERO, answer: Word::read(node, vars)? });
    }
    let keys: ReplyKeys = from_node(node, vars)?;
    let answer = answer(&keys, vars)?.unwrap_or(Answer::empty(StatusCode::OK));
    Ok(Reply { delay: vars.resolve(&keys.delay)?.unwrap_or_default(), answer })
});
parser!(Word -> Answer, json!({"anyOf": [of::<Status>(), choice(FAULTS)]}), |node, vars| {
    word(node, vars, &[])
});
parser!(
    Status -> StatusCode,
    json!({"type": ["integer", "string"], "minimum": 200, "maximum": 599, "pattern": "^[0-9]|\\$\\{"}),
    |node, vars| {
        let status = vars.text(node)?.parse::<StatusCode>().ok();
        status
            .filter(|status| (200..600).contains(&status.as_u16()))
            .ok_or_else(|| node.error_showing("a status must be a number from 200 to 599"))
    }
);
parser!(Times -> usize, json!({"type": ["integer", "string"], "minimum": 1}), |node, vars| {
    let times = vars.text(node)?.parse().ok().filter(|times| *times > 0);
    times.ok_or_else(|| node.error_showing("times must be a whole number from 1"))
});
parser!(RetryAfter -> u64, json!({"type": ["integer", "string"], "minimum": 0}), |node, vars| {
    let written = vars.text(node)?;
    let whole = || humantime::parse_duration(&written).ok().filter(|time| time.subsec_nanos() == 0);
    written.parse().ok().or_else(|| Some(whole()?.as_secs())).ok_or_else(|| {
        node.error_showing("retry_after must be a whole number of seconds, such as 2 or 2s")
            .help("for a date, set Retry-After under headers")
    })
});
parser!(BodyFile -> (&'static str, Bytes), string(), |node, vars| file_body(node, vars));

/// A status, the name of a fault, `none`, or a reply with what it strikes and how often.
pub fn fault(node: &Node, vars: &mut Variables) -> Result<Option<MockFault>, FileError> {
    if !node.is_mapping() {
        let is_none = node.is_null() || matches!(vars.text(node)?.as_str(), "none" | "off");
        return if is_none { Ok(None) } else { Ok(Some(word(node, vars, &["none"])?.into())) };
    }
    node.fields(
        &[keys_of::<ReplyKeys>(), keys_of::<FaultKeys>(), keys_of::<SelectorKeys>()].concat(),
    )?;
    let FaultKeys { times } = from_lookup(node, vars, &|key| node.get(key))?;
    let reply: ReplyKeys = from_lookup(node, vars, &|key| node.get(key))?;
    let fault = MockFault {
        times: vars.resolve(&times)?,
        delay: vars.resolve(&reply.delay)?.unwrap_or_default(),
        answer: answer(&reply, vars)?,
        selector: selector::read(node, vars)?,
    };
    if fault.answer.is_none() && fault.delay.is_zero() {
        let help =
            "give it a status, a delay, or `fault: hang`, reset or garbage; `none` ends a fault";
        return Err(node.error("this fault does nothing").help(help));
    }
    Ok(Some(fault))
}

pub fn fault_schema() -> Value {
    let keys = merged(merged(of::<FaultKeys>(), of::<ReplyKeys>()), of::<SelectorKeys>());
    json!({"anyOf": [of::<Word>(), {"enum": ["none", "off"]}, keys]})
}

fn word(node: &Node, vars: &mut Variables, others: &[&str]) -> Result<Answer, FileError> {
    match vars.text(node)?.as_str() {
        "hang" => Ok(Answer::Hang),
        "reset" => Ok(Answer::Reset),
        "garbage" => Ok(Answer::Garbage),
        number if number.starts_with(|c: char| c.is_ascii_digit()) => {
            Ok(bare(Status::read(node, vars)?))
        }
        _ => Err(node.unknown("fault", &[&FAULTS[..], others, &["a status such as 503"]].concat())),
    }
}

fn bare(status: StatusCode) -> Answer {
    if status.as_u16() >= 400 { Answer::error(status) } else { Answer::empty(status) }
}

/// None if the keys say nothing of what is sent.
fn answer(keys: &ReplyKeys, vars: &mut Variables) -> Result<Option<Answer>, FileError> {
    let ReplyKeys { status, headers, json, body, file, retry_after, fault, .. } = keys;
    let bodies = [json.as_deref(), body.as_deref(), file.as_deref()];
    let parts = [status.as_deref(), headers.as_deref()].into_iter().chain(bodies);
    match (fault, parts.chain([retry_after.as_deref()]).flatten().next()) {
        (Some(_), Some(part)) => {
            return Err(part.error(format!("{} has no effect beside fault", part.name())));
        }
        (_, None) => return vars.resolve(fault),
        (None, Some(_)) => {}
    }
    if let [first, second, ..] = Vec::from_iter(bodies.into_iter().flatten())[..] {
        let message = format!("a reply has {} or {}, not both", first.name(), second.name());
        return Err(second.error(message));
    }
    let usual = if retry_after.is_some() { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::OK };
    let status = vars.resolve(status)?.unwrap_or(usual);
    let typed = |(kind, body): (&'static str, Bytes)| {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(kind))]);
        Answer::Response { status, headers, body }
    };
    let mut answer = match (json, body) {
        (_, Some(body)) if body.scalar().is_some() => {
            typed(("text/plain; charset=utf-8", vars.text(body)?.into()))
        }
        (Some(json), _) | (_, Some(json)) => Answer::json(status, &json.resolve(vars)?),
        (None, None) => vars.resolve(file)?.map_or_else(|| bare(status), typed),
    };
    if let Answer::Response { headers: sent, .. } = &mut answer {
        if let Some(seconds) = vars.resolve(retry_after)? {
            sent.insert(RETRY_AFTER, seconds.into());
        }
        for (key, value) in vars.resolve(headers)?.unwrap_or_default() {
            match (HeaderName::try_from(header_name(&key)?), HeaderValue::try_from(value)) {
                (Ok(name), Ok(value)) if name != CONTENT_LENGTH && name != TRANSFER_ENCODING => {
                    sent.insert(name, value);
                }
                _ => {
                    let error = key.error_showing("the mock sets this header itself");
                    return Err(error.help("remove it"));
                }
            }
        }
    }
    Ok(Some(answer))
}

/// The file's bytes as they are, and the media type that its name suggests.
fn file_body(node: &Node, vars: &mut Variables) -> Result<(&'static str, Bytes), FileError> {
    let path = FilePath::read(node, vars)?;
    let unreadable = |cause: &dyn std::fmt::Display| {
        node.error_showing(format!("cannot read {}: {cause}", path.display()))
    };
    let metadata = std::fs::metadata(&path).map_err(|cause| unreadable(&cause.kind()))?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(unreadable(&format!(
            "it is not a file of at most {}",
            text::size(MAX_FILE_BYTES as usize)
        )));
    }
    mcpassay_config::outputs::protect(&path)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let kind = match extension.as_str() {
        // An editor's byte order mark or UTF-16 would make the server's parser fail.
        "json" => {
            return Ok((
                "application/json",
                mcpassay_config::read_text(&path, MAX_FILE_BYTES)?.into(),
            ));
        }
        "html" | "htm" => "text/html; charset=utf-8",
        "txt" | "md" => "text/plain; charset=utf-8",
        "csv" => "text/csv; charset=utf-8",
        "xml" => "application/xml",
        _ => "application/octet-stream",
    };
    Ok((kind, std::fs::read(&path).map_err(|cause| unreadable(&cause.kind()))?.into()))
}
