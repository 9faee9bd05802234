//! Failures that are reported as a success: a result without `isError` whose text is an error.

use mcpassay_model::secrets::words as words_of;
use mcpassay_wire::Exchange;

use super::wording::{self, Pattern};
use super::{argument_strings, leaves, words};
use crate::prelude::*;

/// A longer text is a document that happens to start this way, unless it is a stack trace.
const MAX_MESSAGE: usize = 2000;
const MAX_OBJECTION: usize = 300;
const MAX_LINES: usize = 12;
/// A tool with one of these in its name may have been asked for just such words.
const ABOUT_ERRORS: &str = "error errors exception exceptions log logs failed failures stderr \
    traceback stacktrace diagnostics validate lint compile";
/// For these tools, "not found" or "invalid" is an answer.
const ABOUT_EXISTENCE: &str = "exists exist check has is search find query lookup verify";
const ERROR_MEMBERS: &str = "error errors message msg code status success ok details detail hint \
    suggestion type error_type error_code errorCode statusCode status_code timestamp tool documentation_url";

static ERROR_START: Pattern = Pattern::new(concat!(
    r"(?i)^((error|failed|exception|fatal|panic)( ?[:!]|\]| -|\.?$)|error (occurred|while|during|\(?-?\d{3})",
    r"|error [a-z]+ing\b[^\n]{0,100}(:|$)|an? (\w+ )?error (has )?occurred|(failed|unable) to |could not ",
    r"|something went wrong|internal (server )?error|traceback \(most recent call last\)|(?-i:[A-Z]\w+(Error|Exception)): ",
    r"|(\w+ ){0,2}(api|http|request|database|sql|connection|network|validation|authentication|unexpected|mcp) (error|failed)( ?[:(\d-]|\.?$| with )",
    r"|(http )?(40[0-9]|429|50[0-4]):? (bad|unauthori|forbidden|not found|too many|internal|service|client error)",
    r"|(unauthorized|forbidden|(access|permission) denied|not authenticated)([:.!]|$)|(invalid|missing) (api key|token|credentials)",
    r"|[\w ]{0,30}(api[ _]key|_token|environment variable) (is )?(not (set|configured)|missing|required)",
    r"|fetch failed(\.?$|:)|connect econn|getaddrinfo (?-i:E[A-Z_]+)|socket hang up|(\[?errno -?\d+\]|enoent:|eacces:) |all connection attempts failed",
    r"|please (set|configure) (\w+ ){0,3}(api[ _]key|token|credentials|\w+_\w+)|please (log|sign) ?in( first|\.?$))",
));
/// Counts, measurements, titles and empty answers that start like an error.
static HONEST_START: Pattern = Pattern::new(concat!(
    r"(?i)^((error|failed): *(none|null|no|false|\d{1,2}|[\d.]*\.\d+)%?([\s,;]|$)",
    r"|error (handling|reporting|logging|tracking|monitoring|correcting)|(could not|unable to) find any)",
));
static DENIAL: Pattern = Pattern::new(
    r"(?i)^((invalid|bad|missing) (api key|token|credentials)|unauthorized|forbidden|not authenticated|requires authentication)\.?$",
);
static PLAIN_REJECTION: Pattern = Pattern::new(concat!(
    r"^((\S+ ){1,4}(does not exist|not found)[.!]?|Invalid( \w+){1,3}(\.|[.:] [^\d\n][^\n]*)",
    r"|Must (provide|specify) [^\n]*)$",
));
static UNCONFIGURED: Pattern = Pattern::new(r"^(\S+ ){1,3}is not configured\b[^\n]{0,100}$");
static OBJECTION: Pattern = Pattern::new(concat!(
    r"(?i)^[^\n]{0,80}(\b(is|are) (required|missing|invalid|not valid)|\bmust (be|not be|have|provide)",
    r"|\b(missing|invalid) \w|please (provide|specify)|(cannot|can't) be empty|field required)",
));

fn name_has(exchange: &Exchange, any_of: &str) -> bool {
    let name = exchange.sent.params()["name"].as_str().unwrap_or_default();
    words_of(name).iter().any(|word| any_of.split(' ').any(|wanted| wanted == word))
}

/// Whether a result without `isError` reports that the call failed.
pub fn is_disguised_failure(exchange: &Exchange) -> bool {
    let Some(result) = exchange.result().filter(|_| exchange.has_worked()) else { return false };
    let said = words(exchange);
    let start = said.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '{').trim_end();
    let arguments = argument_strings(exchange);
    let is_echo = || {
        let opening = &start[..start.floor_char_boundary(20)];
        !opening.is_empty() && arguments.iter().any(|given| given.contains(opening))
    };
    let is_about_errors = || {
        let asks = |given: &&str| ABOUT_ERRORS.split(' ').any(|it| given.eq_ignore_ascii_case(it));
        name_has(exchange, ABOUT_ERRORS) || arguments.iter().any(asks)
    };
    let parsed = start.starts_with('{').then(|| serde_json::from_str(start).ok()).flatten();
    let objects = [parsed.as_ref(), result.get("structuredContent")];
    if let Some(object) = objects.into_iter().flatten().find(|it| is_error_object(it, exchange)) {
        return !is_echo() && (object["success"] == false || !is_about_errors());
    }
    let is_alone = result["content"].as_array().is_some_and(|blocks| blocks.len() <= 2);
    let is_short = || start.len() <= MAX_MESSAGE && start.lines().count() <= MAX_LINES;
    let is_error = ERROR_START.matches(start)
        && !HONEST_START.matches(start)
        && (is_short() || wording::BUG.matches(start));
    let is_rejection = || {
        PLAIN_REJECTION.matches(start) && !name_has(exchange, ABOUT_EXISTENCE)
            || UNCONFIGURED.matches(start) && !name_has(exchange, "status health config check")
    };
    is_alone && (is_error || is_rejection()) && !is_echo() && !is_about_errors()
}

/// A record that has an error among its fields, such as a job or a log entry, is data.
fn is_error_object(value: &Value, exchange: &Exchange) -> bool {
    let Some(members) = value.as_object() else { return false };
    let is_empty = |member: &Value| match member {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => other.is_null() || *other == false || *other == 0,
    };
    let has_error = !is_empty(&value["error"]) && !value["error"].is_number();
    let says_no = value["success"] == false || value["ok"] == false;
    let is_bare = || {
        let given = leaves(&exchange.sent.params()["arguments"]);
        members.iter().all(|(key, member)| {
            ERROR_MEMBERS.split(' ').any(|it| it == key)
                || key != "valid" && is_empty(member)
                || key != "id" && given.contains(&member)
        })
    };
    let has_code =
        ["code", "statusCode", "status_code"].iter().any(|key| value[key].as_u64() >= Some(400));
    let has_message = value["message"].is_string() || !is_empty(&value["errors"]) || has_code;
    // An upstream API's own rejection, passed on as it came.
    let is_denial = ["detail", "message"]
        .iter()
        .filter_map(|key| value[key].as_str())
        .any(|it| DENIAL.matches(it));
    says_no && has_error && !members.contains_key("id")
        || (has_error || (says_no || value["status"] == "error") && has_message || is_denial)
            && is_bare()
}

/// For arguments that break `schema`: whether a result without `isError` rejects them all the same.
pub fn is_disguised_rejection(exchange: &Exchange, schema: &Value) -> bool {
    let said = words(exchange);
    let names_argument = || {
        let said = words_of(&said);
        let declared = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
        let mut names = declared.map(String::as_str).chain(["argument", "arguments", "parameter"]);
        names.any(|name| {
            let name = words_of(name);
            !name.is_empty() && said.windows(name.len()).any(|window| window == name)
        })
    };
    let objects = || {
        let is_echo = |found: &str| argument_strings(exchange).iter().any(|it| it.contains(found));
        said.len() <= MAX_OBJECTION
            && OBJECTION.first(&said).is_some_and(|found| !is_echo(found))
            && names_argument()
    };
    is_disguised_failure(exchange) || exchange.has_worked() && objects()
}
