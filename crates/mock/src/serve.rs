//! A mock's HTTP server. It has a thread of its own, so that a busy run does not delay its replies.

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};

use super::{Answer, Received, Stub};

const MAX_CONNECTIONS: usize = 2048;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 16 << 20;
/// Larger bodies are read a few at a time, which bounds the memory that they can take.
const SMALL_BODY: u64 = 64 << 10;
const MAX_LARGE_BODIES: usize = 16;
const GARBAGE: &[u8] = b"{\"data\": [\xff\xfe\x00<html>Bad Gateway";

/// Stops the server, and frees its port, when dropped.
pub(super) struct Serving(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Drop for Serving {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

pub(super) fn start(listener: std::net::TcpListener, stub: Arc<Stub>) -> io::Result<Serving> {
    listener.set_nonblocking(true)?;
    let (stop, stopped) = oneshot::channel();
    let (report, started) = std::sync::mpsc::channel();
    // A runtime may not be dropped inside another, so even a failed one lives on the new thread.
    let thread = std::thread::Builder::new().name("mock".into()).spawn(move || {
        let served = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(
            |runtime| {
                runtime.block_on(async {
                    tokio::spawn(accept(TcpListener::from_std(listener)?, stub));
                    let _ = report.send(Ok(()));
                    let _ = stopped.await;
                    Ok(())
                })
            },
        );
        let _ = report.send(served);
    })?;
    started.recv().map_err(io::Error::other)??;
    Ok(Serving(Some((stop, thread))))
}

async fn accept(listener: TcpListener, stub: Arc<Stub>) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let large_bodies = Arc::new(Semaphore::new(MAX_LARGE_BODIES));
    while let Ok(seat) = room.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, as a rule, until some connection ends.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let (stub, large_bodies) = (stub.clone(), large_bodies.clone());
        tokio::spawn(async move {
            converse(stream, &stub, &large_bodies).await;
            drop(seat);
        });
    }
}

async fn converse(mut stream: TcpStream, stub: &Stub, large_bodies: &Semaphore) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| answer(request, stub, large_bodies));
    let mut builder = http1::Builder::new();
    let connection =
        builder.max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(&mut stream), service);
    if connection.await.is_err_and(|error| error.is_user()) {
        let _ = stream.set_zero_linger();
    }
}

/// An error resets the connection.
async fn answer(
    request: Request<Incoming>,
    stub: &Stub,
    large_bodies: &Semaphore,
) -> io::Result<Response<Full<Bytes>>> {
    let _in_flight = InFlight::enter(stub);
    let released = stub.released.notified();
    let (head, body) = request.into_parts();
    let reply = {
        let is_small =
            hyper::body::Body::size_hint(&body).upper().is_some_and(|size| size <= SMALL_BODY);
        let _turn = if is_small { None } else { large_bodies.acquire().await.ok() };
        let Ok(body) = Limited::new(body, MAX_BODY_BYTES).collect().await else {
            return respond(Answer::error(StatusCode::PAYLOAD_TOO_LARGE));
        };
        let body = body.to_bytes();
        stub.receive(Received::new(&stub.name, &head, &body), &body)
    };
    let hangs = matches!(reply.answer, Answer::Hang);
    if hangs || !reply.delay.is_zero() {
        tokio::select! {
            () = released => {}
            () = tokio::time::sleep(reply.delay), if !hangs => {}
        }
    }
    respond(reply.answer)
}

fn respond(answer: Answer) -> io::Result<Response<Full<Bytes>>> {
    let (status, headers, body) = match answer {
        Answer::Response { status, headers, body } => (status, headers, body),
        Answer::Garbage => {
            let headers = [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
            (StatusCode::OK, headers.into_iter().collect(), Bytes::from_static(GARBAGE))
        }
        Answer::Hang | Answer::Reset => return Err(io::ErrorKind::ConnectionReset.into()),
    };
    let mut response = Response::new(Full::new(body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// Counts a request until it is answered, or until its sender gives up.
struct InFlight<'a>(&'a Stub);

impl<'a> InFlight<'a> {
    fn enter(stub: &'a Stub) -> Self {
        stub.state().in_flight += 1;
        Self(stub)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.state().in_flight -= 1;
    }
}
