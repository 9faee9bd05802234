//! The page's files, which the binary holds.

use axum::extract::Path;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

/// Trusted types with no policy make it an error for a script to parse any text as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; media-src data:; frame-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!(
    "api.js" "chart.js" "chat.js" "content.js" "dialogs.js" "dom.js" "explore.js" "form.js"
    "gates.js" "json.js" "log.js" "monitor.js" "page.css" "rows.js" "schema.js" "status.js" "ui.js"
    "workbench.js"
);

/// The document that runs this script, with the files at `folder`.
pub fn document(script: &str, folder: &str) -> Html<String> {
    Html(include_str!("page/index.html").replace("{script}", script).replace("{folder}", folder))
}

pub async fn asset(Path(name): Path<String>) -> Response {
    let shared = [("styles.css", mcpassay_report::HTML_STYLES)];
    let Some((_, text)) = FILES.iter().chain(&shared).find(|(each, _)| *each == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = if name.ends_with(".css") { "text/css" } else { "text/javascript" };
    ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], *text).into_response()
}

/// Adds each of these headers that a response does not set for itself.
pub async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("cache-control", "no-store"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        let entry = response.headers_mut().entry(HeaderName::from_static(name));
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}
