//! The Streamable HTTP transport. It keeps no sessions, so no number of clients can use up its memory.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::http::{Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use rmcp::model::ProtocolVersion;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tokio::net::TcpListener;

use super::server::OrderServer;
use super::{MAX_BATCH_MESSAGES, MAX_MESSAGE_BYTES};

type Service = StreamableHttpService<OrderServer, NeverSessionManager>;

/// Serves the demo at `/mcp`, until the future is dropped.
pub async fn serve_http(listener: TcpListener, faulty: bool) -> io::Result<()> {
    let address = listener.local_addr()?;
    let own_host = match address.ip() {
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    };
    // Checking both headers keeps a web page from reaching this server through its visitor's browser.
    let hosts = ["localhost", "127.0.0.1", "[::1]", &own_host];
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts)
        .with_allowed_origins(hosts.map(|host| format!("http://{host}:{}", address.port())))
        .with_legacy_session_mode(false)
        .with_json_response(true);

    // Open connections run in tasks of their own, which must end with this one.
    let stopped = config.cancellation_token.clone();
    let _stop_on_drop = stopped.clone().drop_guard();

    let server = OrderServer::new(faulty);
    let service = Service::new(move || Ok(server.clone()), Arc::default(), config);
    let router =
        Router::new().route("/mcp", any(answer)).layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES));
    axum::serve(listener, router.with_state(service))
        .with_graceful_shutdown(stopped.cancelled_owned())
        .await
}

async fn answer(State(service): State<Service>, head: Parts, body: Bytes) -> Response {
    // A request that names no revision counts as 2025-03-26, the only one with batches.
    let revision = head.headers.get("mcp-protocol-version");
    if revision.is_none_or(|revision| revision == ProtocolVersion::V_2025_03_26.as_str())
        && let Ok(batch) = serde_json::from_slice::<Vec<Value>>(&body)
        && (1..=MAX_BATCH_MESSAGES).contains(&batch.len())
    {
        return answer_batch(&service, head, batch).await;
    }
    forward(&service, head, body.into()).await
}

/// `rmcp` takes one message at a time.
async fn answer_batch(service: &Service, head: Parts, batch: Vec<Value>) -> Response {
    let mut replies = Vec::new();
    for message in batch {
        let response = forward(service, head.clone(), message.to_string().into()).await;
        if response.status() == StatusCode::ACCEPTED {
            continue;
        }
        // Anything but JSON rejects the headers, which are the same for the whole batch.
        if response
            .headers()
            .get(header::CONTENT_TYPE)
            .is_none_or(|kind| kind != "application/json")
        {
            return response;
        }
        match to_bytes(response.into_body(), usize::MAX).await {
            Ok(reply) => replies.push(String::from_utf8_lossy(&reply).into_owned()),
            Err(_) => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
    if replies.is_empty() {
        return StatusCode::ACCEPTED.into_response();
    }
    ([(header::CONTENT_TYPE, "application/json")], format!("[{}]", replies.join(",")))
        .into_response()
}

async fn forward(service: &Service, head: Parts, body: Body) -> Response {
    service.handle(Request::from_parts(head, body)).await.into_response()
}
