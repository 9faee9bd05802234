//! Telling what kind of error an exchange is, if it is one.

use mcpassay_engine::call_outcome;
use mcpassay_engine::prelude::*;
use mcpassay_model::load::ErrorKind;
use mcpassay_wire::{Exchange, Failure, Pairing, Rejection, code};

/// Revision 2026-07-28 sends these with HTTP 400 or 404.
const CODES_WITH_A_STATUS: [i64; 5] = [
    code::METHOD_NOT_FOUND,
    code::INVALID_PARAMS,
    code::HEADER_MISMATCH,
    code::MISSING_CAPABILITY,
    code::UNSUPPORTED_VERSION,
];

pub struct RequestError {
    pub kind: ErrorKind,
    /// The status or error code, which tells groups of one kind apart.
    pub code: i64,
    pub exchange: Option<Box<Exchange>>,
    /// In place of what the exchange would say.
    pub words: Option<String>,
}

impl RequestError {
    pub fn of(exchange: &Exchange) -> Option<Self> {
        let (kind, code) = classify(exchange)?;
        Some(Self { kind, code, exchange: Some(Box::new(exchange.clone())), words: None })
    }

    pub fn unreachable(failure: &Failure) -> Self {
        let words = Some(format!("the server {failure}"));
        Self { kind: ErrorKind::Connection, code: 1, exchange: None, words }
    }

    pub fn unopened(rejection: Rejection) -> Self {
        let classified = rejection.exchange.as_deref().map(classify);
        let (kind, code) = match classified {
            Some(classified) => classified.unwrap_or((ErrorKind::Protocol, 0)),
            None => (ErrorKind::Connection, 1),
        };
        let words = Some(format!("no session could be opened: {}", rejection.run_error.message));
        Self { kind, code, exchange: rejection.exchange, words }
    }

    pub fn is_loss(&self) -> bool {
        self.kind.is_loss()
    }

    pub fn message(&self) -> String {
        let told = self.exchange.as_deref().map(|exchange| match exchange.result() {
            Some(_) if is_misaddressed(exchange) => {
                let id = exchange.message().map(|reply| text::show(&reply.json()["id"]));
                format!("the server answered with another id, {}", id.unwrap_or_default())
            }
            Some(_) if self.kind == ErrorKind::Tool => {
                format!("the tool {}", call_outcome::tool_error(exchange))
            }
            Some(_) if self.kind == ErrorKind::Protocol => {
                "the server answered with something other than a finished result".to_owned()
            }
            _ => format!("the server {}", exchange.outcome()),
        });
        text::shorten(&self.words.clone().or(told).unwrap_or_default(), 300).into_owned()
    }

    pub fn evidence(&self) -> Vec<Evidence> {
        let Some(exchange) = &self.exchange else {
            return vec![Evidence::observed(self.message())];
        };
        exchange.evidence(match self.kind {
            ErrorKind::Tool => "/result/isError",
            _ if is_misaddressed(exchange) => "/id",
            _ => "/error",
        })
    }
}

fn is_misaddressed(exchange: &Exchange) -> bool {
    exchange.message().is_some_and(|reply| matches!(reply.pairing, Pairing::Misaddressed(_)))
}

fn classify(exchange: &Exchange) -> Option<(ErrorKind, i64)> {
    let (status, code) = (exchange.status().filter(|status| *status >= 300), exchange.error_code());
    let is_throttled = || {
        let words = call_outcome::words(exchange).to_lowercase().replace(['-', '_'], " ");
        code == Some(429) || words.contains("rate limit") || words.contains("too many requests")
    };
    Some(match (status, exchange.failure(), exchange.result()) {
        (Some(429), ..) => (ErrorKind::RateLimited, 429),
        _ if code.is_some() && is_throttled() => (ErrorKind::RateLimited, code?),
        (Some(400 | 404), ..) if code.is_some_and(|code| CODES_WITH_A_STATUS.contains(&code)) => {
            (ErrorKind::Protocol, code?)
        }
        (Some(status), ..) => (ErrorKind::Http, status.into()),
        (_, Some(Failure::TimedOut { .. }), _) => (ErrorKind::Timeout, 0),
        (_, Some(Failure::Unreachable(_)), _) => (ErrorKind::Connection, 1),
        (_, Some(Failure::Broken(_) | Failure::Exited(_) | Failure::Closed), _) => {
            (ErrorKind::Connection, 0)
        }
        (_, _, None) => (ErrorKind::Protocol, code.unwrap_or_default()),
        _ if is_misaddressed(exchange) => (ErrorKind::Protocol, 1),
        _ if exchange.is_tool_error() => (ErrorKind::Tool, 0),
        (_, _, Some(result)) if !result.is_object() || result["resultType"] == "input_required" => {
            (ErrorKind::Protocol, 2)
        }
        _ => return None,
    })
}
