//! HTTP responses, as altered by faults.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::{HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};

use crate::faults::{Effect, effects};

pub type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

pub const JSON: &str = "application/json";
pub const EVENTS: &str = "text/event-stream";

pub fn set_header(response: &mut Response, name: &'static str, value: &str) {
    match HeaderValue::from_str(value) {
        Ok(value) if !value.is_empty() => response.headers_mut().insert(name, value),
        _ => response.headers_mut().remove(name),
    };
}

/// A response that faults know by the label `http CASE`.
pub fn respond(
    case: &str,
    status: u16,
    headers: &[(&'static str, &str)],
    body: impl Into<Bytes>,
) -> Response {
    altered(case, status, headers, Response::new(Full::new(body.into()).boxed_unsync()))
}

pub fn refusal(case: &str, status: u16, reason: &'static str) -> Response {
    respond(case, status, &[("content-type", "text/plain")], reason)
}

pub fn streamed(
    case: &str,
    media_type: &str,
    chunks: impl Stream<Item = Bytes> + Send + 'static,
) -> Response {
    let body = StreamBody::new(chunks.map(|chunk| Ok(hyper::body::Frame::data(chunk))));
    let headers =
        [("content-type", media_type), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    altered(case, 200, &headers, Response::new(body.boxed_unsync()))
}

fn altered(
    case: &str,
    mut status: u16,
    headers: &[(&'static str, &str)],
    mut response: Response,
) -> Response {
    for (name, value) in headers {
        set_header(&mut response, name, value);
    }
    for effect in effects(&[&format!("http {case}")]) {
        match effect {
            Effect::Status(other) => status = *other,
            Effect::Header(name, value) => set_header(&mut response, name, value),
            Effect::Rewrite(body) => {
                *response.body_mut() = Full::new(body("").into()).boxed_unsync()
            }
            _ => {}
        }
    }
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or_default();
    response
}
