//! Replies, faults and the requests that they are for, as project files and scenarios write them.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use mcpassay_gates::mock::{Answer, MockFault, PathPattern, Reply, Selector};
use mcpassay_model::text;

use crate::files::{Fields, FileError, Node, Variables};
use crate::project::entry;
use crate::project::servers::duration;

pub(super) const REPLY_KEYS: [&str; 8] =
    ["status", "headers", "json", "body", "file", "retry_after", "delay", "fault"];
const SELECTING_KEYS: [&str; 5] = ["times", "method", "path", "query", "when"];
pub(super) const FAULTS: [&str; 3] = ["hang", "reset", "garbage"];
const METHODS: [&str; 15] = [
    "GET",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "HEAD",
    "OPTIONS",
    "QUERY",
    "SEARCH",
    "PROPFIND",
    "PROPPATCH",
    "REPORT",
    "MKCOL",
    "COPY",
    "MOVE",
];
const LARGEST_FILE: u64 = 64 << 20;

/// A status, the name of a fault, `none`, or a reply with what it strikes and how often.
pub fn fault(node: &Node, vars: &mut Variables) -> Result<Option<MockFault>, FileError> {
    if !node.is_mapping() {
        let is_none = node.is_null() || matches!(vars.text(node)?.as_str(), "none" | "off");
        return if is_none { Ok(None) } else { Ok(Some(word(node, vars, &["none"])?.into())) };
    }
    let fields = node.fields(&[&REPLY_KEYS[..], &SELECTING_KEYS].concat())?;
    let times = fields.get("times").map(|node| {
        let times = vars.text(&node)?.parse().ok().filter(|times| *times > 0);
        times.ok_or_else(|| node.error_showing("times must be a whole number from 1"))
    });
    let fault = MockFault {
        times: times.transpose()?,
        delay: delay(&fields, vars)?,
        answer: answer(&fields, vars)?,
        selector: selector(&fields, vars)?,
    };
    if fault.answer.is_none() && fault.delay.is_zero() {
        let help =
            "give it a status, a delay, or `fault: hang`, reset or garbage; `none` ends a fault";
        return Err(node.error("this fault does nothing").help(help));
    }
    Ok(Some(fault))
}

pub(super) fn reply(node: &Node, vars: &mut Variables) -> Result<Reply, FileError> {
    if !node.is_mapping() {
        return Ok(Reply { delay: Duration::ZERO, answer: word(node, vars, &[])? });
    }
    let fields = node.fields(&REPLY_KEYS)?;
    let answer = answer(&fields, vars)?.unwrap_or(Answer::empty(StatusCode::OK));
    Ok(Reply { delay: delay(&fields, vars)?, answer })
}

fn word(node: &Node, vars: &mut Variables, others: &[&str]) -> Result<Answer, FileError> {
    match vars.text(node)?.as_str() {
        "hang" => Ok(Answer::Hang),
        "reset" => Ok(Answer::Reset),
        "garbage" => Ok(Answer::Garbage),
        number if number.starts_with(|c: char| c.is_ascii_digit()) => Ok(bare(status(node, vars)?)),
        _ => Err(node.unknown("fault", &[&FAULTS[..], others, &["a status such as 503"]].concat())),
    }
}

fn bare(status: StatusCode) -> Answer {
    if status.as_u16() >= 400 { Answer::error(status) } else { Answer::empty(status) }
}

fn status(node: &Node, vars: &mut Variables) -> Result<StatusCode, FileError> {
    let status = vars.text(node)?.parse::<StatusCode>().ok();
    status
        .filter(|status| (200..600).contains(&status.as_u16()))
        .ok_or_else(|| node.error_showing("a status must be a number from 200 to 599"))
}

fn delay(fields: &Fields, vars: &mut Variables) -> Result<Duration, FileError> {
    fields.get("delay").map_or(Ok(Duration::ZERO), |node| duration(&node, &vars.text(&node)?))
}

/// None if the fields say nothing of what is sent.
fn answer(fields: &Fields, vars: &mut Variables) -> Result<Option<Answer>, FileError> {
    let given = |keys: &[&str]| keys.iter().filter_map(|key| fields.get(key)).collect::<Vec<_>>();
    let parts = given(&["status", "headers", "json", "body", "file", "retry_after"]);
    match (fields.get("fault"), parts.first()) {
        (Some(_), Some(part)) => {
            return Err(part.error(format!("{} has no effect beside fault", part.name())));
        }
        (Some(fault), None) => return word(&fault, vars, &[]).map(Some),
        (None, None) => return Ok(None),
        (None, Some(_)) => {}
    }
    if let [first, second, ..] = &given(&["json", "body", "file"])[..] {
        return Err(second.error(format!(
            "a reply has {} or {}, not both",
            first.name(),
            second.name()
        )));
    }
    let retry_after = fields.get("retry_after");
    let status = match fields.get("status") {
        Some(node) => status(&node, vars)?,
        None if retry_after.is_some() => StatusCode::TOO_MANY_REQUESTS,
        None => StatusCode::OK,
    };
    let typed = |kind: &'static str, body: Bytes| {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(kind))]);
        Answer::Response { status, headers, body }
    };
    let mut answer = match (fields.get("json"), fields.get("body"), fields.get("file")) {
        (Some(json), ..) => Answer::json(status, &vars.json(&json)?),
        (_, Some(body), _) if body.scalar().is_none() => Answer::json(status, &vars.json(&body)?),
        (_, Some(body), _) => typed("text/plain; charset=utf-8", vars.text(&body)?.into()),
        (.., Some(file)) => file_body(&file, vars).map(|(kind, body)| typed(kind, body))?,
        _ => bare(status),
    };
    if let Answer::Response { headers, .. } = &mut answer {
        if let Some(node) = retry_after {
            headers.insert(RETRY_AFTER, seconds(&node, vars)?.into());
        }
        for (key, node) in fields.entries("headers")? {
            let name = HeaderName::try_from(entry::header_name(&key)?);
            let value = HeaderValue::try_from(entry::header_value(&node, &vars.text(&node)?)?);
            match (name, value) {
                (Ok(name), Ok(value)) if name != CONTENT_LENGTH && name != TRANSFER_ENCODING => {
                    headers.insert(name, value);
                }
                _ => {
                    return Err(key
                        .error_showing("the mock sets this header itself")
                        .help("remove it"));
                }
            }
        }
    }
    Ok(Some(answer))
}

fn seconds(node: &Node, vars: &mut Variables) -> Result<u64, FileError> {
    let written = vars.text(node)?;
    let whole = || humantime::parse_duration(&written).ok().filter(|time| time.subsec_nanos() == 0);
    written.parse().ok().or_else(|| Some(whole()?.as_secs())).ok_or_else(|| {
        node.error_showing("retry_after must be a whole number of seconds, such as 2 or 2s")
            .help("for a date, set Retry-After under headers")
    })
}

/// The file's bytes as they are, and the media type that its name suggests.
fn file_body(node: &Node, vars: &mut Variables) -> Result<(&'static str, Bytes), FileError> {
    let path = entry::folder_of(node.path()).join(vars.text(node)?);
    let unreadable = |cause: &dyn std::fmt::Display| {
        node.error_showing(format!("cannot read {}: {cause}", path.display()))
    };
    let metadata = std::fs::metadata(&path).map_err(|cause| unreadable(&cause.kind()))?;
    if !metadata.is_file() || metadata.len() > LARGEST_FILE {
        return Err(unreadable(&format!(
            "it is not a file of at most {}",
            text::size(LARGEST_FILE as usize)
        )));
    }
    crate::files::outputs::protect(&path)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let kind = match extension.as_str() {
        // An editor's byte order mark or UTF-16 would make the server's parser fail.
        "json" => {
            return Ok(("application/json", crate::files::read_text(&path, LARGEST_FILE)?.into()));
        }
        "html" | "htm" => "text/html; charset=utf-8",
        "txt" | "md" => "text/plain; charset=utf-8",
        "csv" => "text/csv; charset=utf-8",
        "xml" => "application/xml",
        _ => "application/octet-stream",
    };
    Ok((kind, std::fs::read(&path).map_err(|cause| unreadable(&cause.kind()))?.into()))
}

pub(super) fn selector(fields: &Fields, vars: &mut Variables) -> Result<Selector, FileError> {
    let mut selector = Selector::default();
    if let Some(node) = fields.get("method") {
        let method = vars.text(&node)?.to_uppercase();
        if !METHODS.contains(&method.as_str()) {
            return Err(node.unknown("method", &METHODS));
        }
        selector.method = Some(method);
    }
    if let Some(node) = fields.get("path") {
        let written = vars.text(&node)?;
        let (path, query) = written.split_once('?').unwrap_or((&written, ""));
        if !path.starts_with('/') {
            let help = "write /orders/{id}; * stands for part of a segment, and /** for every path";
            return Err(node.error("a path must start with /").help(help));
        }
        let pattern = PathPattern::new(path);
        selector.path = Some(
            pattern.map_err(|problem| node.error(format!("this path is not valid: {problem}")))?,
        );
        selector.query.extend(url::form_urlencoded::parse(query.as_bytes()).into_owned());
    }
    for (key, value) in fields.entries("query")? {
        selector.query.push((key.text()?.to_owned(), vars.text(&value)?));
    }
    if let Some(when) = fields.get("when") {
        let when = when.fields(&["headers", "json", "body_contains"])?;
        for (key, value) in when.entries("headers")? {
            selector.headers.push((entry::header_name(&key)?, vars.text(&value)?));
        }
        selector.json = when.get("json").map(|node| vars.json(&node)).transpose()?;
        selector.body_contains =
            when.get("body_contains").map(|node| vars.text(&node)).transpose()?;
    }
    Ok(selector)
}
