//! Who may use the page: whoever has the link, from the page itself.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::uri::Authority;
use mcpassay_wire::lock;
use sha2::{Digest, Sha256};

use super::random_word;
use crate::cli::console;

/// Long enough for a browser to start.
const CODE_LIFETIME: Duration = Duration::from_secs(60);
const WRONG_LINK: (StatusCode, &str) =
    (StatusCode::UNAUTHORIZED, "Open the whole link that `mcpassay ui` printed.\n");

pub struct Access {
    pub token: String,
    /// Stands for the token in a browser's command line, which other users can read.
    code: Mutex<Option<OneTimeCode>>,
}

struct OneTimeCode {
    text: String,
    issued_at: Instant,
    is_used: bool,
}

impl Access {
    pub fn new() -> Self {
        Self { token: random_word(), code: Mutex::default() }
    }

    pub fn issue_code(&self) -> String {
        let text = random_word();
        *lock(&self.code) =
            Some(OneTimeCode { text: text.clone(), issued_at: Instant::now(), is_used: false });
        text
    }

    fn redeem(&self, given: &str) -> bool {
        let mut issued = lock(&self.code);
        let Some(code) = issued.as_mut().filter(|code| is_same(given, &code.text)) else {
            return false;
        };
        if std::mem::replace(&mut code.is_used, true) {
            *issued = None;
            console::warn(
                "the link of --open was used twice. If your browser did not get the page, someone else did: press Ctrl-C",
            );
            return false;
        }
        code.issued_at.elapsed() < CODE_LIFETIME
    }
}

pub async fn admit(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    if let Some(rejection) = objection(&request) {
        return rejection.into_response();
    }
    let uri = request.uri();
    let parameter =
        |prefix| uri.query().unwrap_or_default().split('&').find_map(|it| it.strip_prefix(prefix));
    let token = match uri.path() {
        "/" if parameter("code=").is_some_and(|code| access.redeem(code)) => {
            return Redirect::to(&format!("/?token={}", access.token)).into_response();
        }
        "/" => parameter("token="),
        path => path.split('/').nth(1),
    };
    match token.is_some_and(|token| is_same(token, &access.token)) {
        true => next.run(request).await,
        false => WRONG_LINK.into_response(),
    }
}

/// The time that comparing digests takes says nothing of the secret.
fn is_same(given: &str, secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

fn objection(request: &Request) -> Option<(StatusCode, &'static str)> {
    let headers = request.headers();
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
    None
}
