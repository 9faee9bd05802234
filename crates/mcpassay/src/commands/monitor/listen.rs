//! `--listen`: the metrics, a health route, and the status as JSON and as a page.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::get;
use mcpassay_wire::lock;
use tokio::net::TcpListener;

use super::metrics::Metrics;
use crate::cli::CommandError;
use crate::web::{history, page};

#[derive(Clone)]
struct Sources {
    metrics: Arc<Mutex<Metrics>>,
    history: PathBuf,
    /// One query of the history at a time, however many ask.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// A port alone is on loopback.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let on_loopback = port.parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|_| text.parse()).map_err(|_| {
        "expected a port such as 9464, or an address and a port such as 0.0.0.0:9464".to_owned()
    })
}

/// Serves in the background, and gives the address.
pub async fn start(
    address: SocketAddr,
    metrics: Arc<Mutex<Metrics>>,
    history: PathBuf,
) -> Result<SocketAddr, CommandError> {
    let refused = |error| CommandError::local(format!("cannot listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(refused)?;
    let bound = listener.local_addr().map_err(refused)?;
    let mut revealing = Router::new()
        .route("/", get(async || page::document("status", "page")))
        .route("/page/{file}", get(page::asset))
        .route("/status", get(status))
        .layer(middleware::map_response(page::protect));
    if bound.ip().is_loopback() {
        revealing = revealing.route_layer(middleware::from_fn(reject_other_hosts));
    }
    let router = revealing
        .route("/metrics", get(scrape))
        .route("/healthz", get(health))
        .route("/health", get(health))
        .with_state(Sources { metrics, history, turn: Arc::default() });
    tokio::spawn(async move { axum::serve(listener, router).await });
    Ok(bound)
}

/// A web page could otherwise point a name of its own at loopback, and read the history through its visitor.
async fn reject_other_hosts(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let authority = host.and_then(|host| host.parse::<http::uri::Authority>().ok());
    let is_own = authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok()
    });
    if is_own { next.run(request).await } else { StatusCode::MISDIRECTED_REQUEST.into_response() }
}

async fn scrape(State(sources): State<Sources>) -> Response {
    let page = lock(&sources.metrics).render();
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page).into_response()
}

/// The health of the monitor, not of its servers: restarting it would not fix those.
async fn health(State(sources): State<Sources>) -> (StatusCode, &'static str) {
    match lock(&sources.metrics).history_problem {
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "the history cannot be written\n"),
        None => (StatusCode::OK, "ok\n"),
    }
}

async fn status(State(sources): State<Sources>, Query(span): Query<history::Span>) -> Response {
    let query = match span.query() {
        Ok(query) => query,
        Err(problem) => return (StatusCode::BAD_REQUEST, problem.message + "\n").into_response(),
    };
    match history::read(sources.history, query, sources.turn.lock_owned().await).await {
        Ok(status) => Json(status).into_response(),
        Err(_) => {
            (StatusCode::INTERNAL_SERVER_ERROR, "the history cannot be read\n").into_response()
        }
    }
}
