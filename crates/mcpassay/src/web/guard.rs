//! Who may use the page: whoever has the link, from the page itself.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use sha2::{Digest, Sha256};

pub async fn admit(State(token): State<String>, request: Request, next: Next) -> Response {
    match objection(&token, &request) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    }
}

fn objection(token: &str, request: &Request) -> Option<(StatusCode, &'static str)> {
    let (headers, uri) = (request.headers(), request.uri());
    // Any port will do, since a tunnel changes it. Another name may be one that a site points here.
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_own = |it: Authority| ["127.0.0.1", "localhost", "[::1]"].contains(&it.host());
    if host.contains('@') || !host.parse().is_ok_and(is_own) {
        return Some((
            StatusCode::FORBIDDEN,
            "This page is served only as 127.0.0.1 or localhost.\n",
        ));
    }
    if headers.get_all(header::ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Some((StatusCode::FORBIDDEN, "Another site may not use this page.\n"));
    }
    let given = match uri.path() {
        "/" => uri.query().unwrap_or_default().split('&').find_map(|it| it.strip_prefix("token=")),
        path => path.split('/').nth(1),
    };
    // The time that comparing digests takes says nothing of the token.
    (Sha256::digest(given.unwrap_or_default()) != Sha256::digest(token))
        .then_some((StatusCode::UNAUTHORIZED, "Open the whole link that `mcpassay ui` printed.\n"))
}
