//! When to ask a provider again, as each vendor's own SDK decides it.

use std::time::{Duration, SystemTime};

use mcpassay_wire::http::{FetchError, FetchErrorKind, Reply};
use serde_json::Value;

use crate::Provider;

/// A provider that asks for more than this is down, as far as one run goes.
const MAX_WAIT: Duration = Duration::from_secs(120);

/// How long to wait after this many attempts. None to give up.
pub fn pause(
    provider: Provider,
    attempts: u32,
    outcome: &Result<Reply, FetchError>,
) -> Option<Duration> {
    let is_gemini = provider == Provider::Gemini;
    let (most_attempts, first_pause) = if is_gemini { (5, 1.0) } else { (3, 0.5) };
    let may_clear = match outcome {
        Err(error) => error.kind != FetchErrorKind::TooLarge,
        Ok(reply) if reply.is_success() || is_out_of_quota(&reply.json()) => false,
        Ok(reply) if is_gemini => matches!(reply.status, 408 | 429 | 500 | 502..=504 | 529),
        Ok(reply) => match reply.headers.get("x-should-retry").as_deref() {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(reply.status, 408 | 409 | 429 | 500..),
        },
    };
    if !may_clear || attempts >= most_attempts {
        return None;
    }
    let backoff = first_pause * f64::from(1 << (attempts - 1)) * (1.0 - fastrand::f64() / 4.0);
    let asked = outcome.as_ref().ok().and_then(asked_wait);
    Some(asked.unwrap_or(Duration::from_secs_f64(backoff))).filter(|wait| *wait <= MAX_WAIT)
}

/// A 429 that waiting will not clear.
pub fn is_out_of_quota(body: &Value) -> bool {
    let error = &body["error"];
    let is_daily = |it: &Value| it["quotaId"].as_str().is_some_and(|id| id.contains("PerDay"));
    error["code"] == "insufficient_quota"
        || error["type"] == "insufficient_quota"
        || error["details"]["error_code"] == "enforced_spend_limit_reached"
        || details(body).filter_map(|it| it["violations"].as_array()).flatten().any(is_daily)
}

fn details(body: &Value) -> impl Iterator<Item = &Value> {
    body["error"]["details"].as_array().into_iter().flatten()
}

fn asked_wait(reply: &Reply) -> Option<Duration> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let until = |text: &str| {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    let header = |name| reply.headers.get(name);
    header("retry-after-ms")
        .and_then(|text| Some(seconds(&text)? / 1000))
        .or_else(|| header("retry-after").and_then(|text| seconds(&text).or_else(|| until(&text))))
        .or_else(|| {
            let delay = |detail: &Value| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?);
            details(&reply.json()).find_map(delay)
        })
}
