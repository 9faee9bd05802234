//! Just enough HTTP/1.1 for the paced server: one read and one write for each request.

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use super::service::{Answer, Service};

pub async fn serve(service: Arc<Service>, port: u16) -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    let listener = socket.listen(8192)?;
    writeln!(io::stdout(), "http://{}/mcp", listener.local_addr()?)?;
    loop {
        let ((socket, _), service) = (listener.accept().await?, service.clone());
        tokio::spawn(async move {
            {
                let mut state = service.state();
                state.connections += 1;
                state.most_connections = state.most_connections.max(state.connections);
            }
            let _ = converse(&service, socket).await;
            service.state().connections -= 1;
        });
    }
}

async fn converse(service: &Service, mut socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut buffer = Vec::with_capacity(2048);
    loop {
        let Some((head, body)) = split(&buffer) else {
            match socket.read_buf(&mut buffer).await? {
                0 => return Ok(()),
                _ => continue,
            }
        };
        let (length, response) = (head.len() + body.len(), respond(service, head, body).await);
        let Some(response) = response else { return Ok(()) };
        socket.write_all(response.as_bytes()).await?;
        if service.options.no_keep_alive {
            return Ok(());
        }
        buffer.drain(..length);
    }
}

/// The head and the body of the first request, once both are whole.
fn split(buffer: &[u8]) -> Option<(&str, &[u8])> {
    let text = buffer.utf8_chunks().next()?.valid();
    let head = &text[..text.find("\r\n\r\n")? + 4];
    let length = header(head, "content-length").and_then(|it| it.parse().ok()).unwrap_or(0);
    Some((head, buffer[head.len()..].get(..length)?))
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = head.lines().filter_map(|line| line.split_once(':'));
    headers.find(|(each, _)| each.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

/// None to hang up.
async fn respond(service: &Service, head: &str, body: &[u8]) -> Option<String> {
    let (options, request) =
        (&service.options, serde_json::from_slice::<Value>(body).unwrap_or_default());
    let mut more = if options.no_keep_alive { "connection: close\r\n" } else { "" }.to_owned();
    let session = || header(head, "mcp-session-id").and_then(|it| it.parse().ok());
    let refusal = match session() {
        _ if !options.legacy => None,
        _ if request["method"] == "initialize" => {
            let mut state = service.state();
            state.opened += 1;
            let session = state.opened;
            state.sessions.insert(session);
            more += &format!("mcp-session-id: {session}\r\n");
            None
        }
        Some(session) => (!service.state().sessions.contains(&session)).then_some(404),
        None => Some(400),
    };
    let is_tally = head.starts_with("GET /tally ");
    let answer = match (head.split(' ').next()?, refusal) {
        _ if is_tally => Answer::Message(service.tally().to_string()),
        (_, Some(status)) => Answer::Status(status),
        ("POST", None) => service.answer(&request).await,
        ("DELETE", None) if options.legacy => {
            let mut state = service.state();
            state.closed += u64::from(state.sessions.remove(&session()?));
            Answer::Status(200)
        }
        _ => Answer::Status(405),
    };
    Some(match answer {
        Answer::Hangup => return None,
        Answer::Status(status) => format!("HTTP/1.1 {status} \r\n{more}content-length: 0\r\n\r\n"),
        Answer::Message(message) if options.sse && !is_tally => {
            let event = format!("event: message\ndata: {message}\n\n");
            format!(
                "HTTP/1.1 200 OK\r\n{more}content-type: text/event-stream\r\nx-accel-buffering: no\r\n\
                 transfer-encoding: chunked\r\n\r\n{:x}\r\n{event}\r\n0\r\n\r\n",
                event.len()
            )
        }
        Answer::Message(message) => format!(
            "HTTP/1.1 200 OK\r\n{more}content-type: application/json\r\ncontent-length: {}\r\n\r\n{message}",
            message.len()
        ),
    })
}
