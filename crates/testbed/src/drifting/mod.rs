//! A server whose speed and answers can be changed while it runs.
//!
//! It reads its state from a JSON file at each request. Every key is optional:
//!
//! | Key | Meaning |
//! |---|---|
//! | `tools` | By name: `json`, `text` or `error` to answer with, `ms` to wait, `writes`, `description`, `input` |
//! | `tools.*.structured` | The answer's `structuredContent` |
//! | `tools.*.every`, `tools.*.spike_ms` | Every so many calls wait this long instead |
//! | `store` | A file that gets a line for each call of a tool that `writes` |
//! | `tools.*.again` | The error to answer with once the store has a line for this tool |
//! | `opening_ms`, `listing_ms` | Waits in `initialize` and `tools/list` |
//! | `down`, `hangs` | HTTP 503 for everything; no answer to anything |
//!
//! In an answer, `$serial` becomes a value that is never the same, and `$args` the call's arguments.
//! `$writes` becomes the store's lines as a list, `$count` their number, `$process` a number that is
//! constant in one process, and `$now` the time.

mod answers;

use std::convert::Infallible;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use bytes::Bytes;
use clap::Parser;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpSocket;

use self::answers::Server;

#[derive(Parser)]
struct Options {
    /// The JSON file that says how to behave.
    state: PathBuf,
    /// Serve HTTP at every path of a free port on 127.0.0.1, and print the URL.
    #[arg(long)]
    http: bool,
    /// Append the name of each tool that is called.
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

/// `args` start with this server's name.
pub fn main(args: &[String]) -> io::Result<ExitCode> {
    let Options { state, http, log } = Options::parse_from(args);
    let server = Arc::new(Server::new(state, log));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        if http { serve_http(server).await } else { serve_stdio(&server).await }
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn serve_stdio(server: &Server) -> io::Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        if let Some(reply) = server.answer(&server.state(), line.as_bytes()).await {
            writeln!(io::stdout(), "{reply}")?;
        }
    }
    Ok(())
}

async fn serve_http(server: Arc<Server>) -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    writeln!(io::stdout(), "http://{}/mcp", listener.local_addr()?)?;
    loop {
        let (stream, server) = (listener.accept().await?.0, server.clone());
        stream.set_nodelay(true)?;
        let service = hyper::service::service_fn(move |request| respond(server.clone(), request));
        let connections = hyper::server::conn::http1::Builder::new();
        tokio::spawn(connections.serve_connection(TokioIo::new(stream), service));
    }
}

async fn respond(
    server: Arc<Server>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (state, is_post) = (server.state(), request.method() == Method::POST);
    let body = request.into_body().collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let mut response = Response::default();
    if state["down"] == true {
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    } else if !is_post {
        *response.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
    } else if let Some(reply) = server.answer(&state, &body).await {
        let json = http::HeaderValue::from_static("application/json");
        response.headers_mut().insert("content-type", json);
        *response.body_mut() = reply.to_string().into();
    } else {
        *response.status_mut() = StatusCode::ACCEPTED;
    }
    Ok(response)
}
