//! Streamable HTTP with sessions, a thread for each connection.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::{Need, Server, tokens};

const MAX_BODY_BYTES: usize = 1 << 20;
/// Requests in one session, after which it is told to slow down.
const QUOTA: usize = 250;
const SESSION: &str = "mcp-session-id";

pub struct Request {
    verb: String,
    pub path: String,
    pub query: String,
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub struct Response {
    status: u16,
    headers: String,
    body: String,
}

#[derive(Default)]
struct State {
    /// Each session's user, and its count of requests.
    sessions: HashMap<String, (Value, usize)>,
    opened: usize,
    /// The result of the first call under each id, whoever made it.
    results: HashMap<String, Value>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let field = |line: String| {
            line.split_once(": ").map(|(name, it)| (name.to_lowercase(), it.to_owned()))
        };
        let headers: HashMap<_, _> = lines.filter_map(field).collect();
        let (verb, target) = (first.split(' ').next()?.to_owned(), first.split(' ').nth(1)?);
        // As a proxy, it is given whole URLs.
        let target =
            target.strip_prefix("http://").map_or(Some(target), |it| Some(&it[it.find('/')?..]))?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (length, mut body) =
            (headers.get("content-length").and_then(|it| it.parse().ok()), Vec::new());
        stream.take(length.unwrap_or(0)).read_to_end(&mut body).ok()?;
        Some(Self { verb, path: path.to_owned(), query: query.to_owned(), headers, body })
    }
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: String::new(), body: body.to_string() }
    }

    pub fn header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

pub fn serve(server: &Server, port: u16) -> io::Result<ExitCode> {
    let (listener, state) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, &Mutex::default());
    writeln!(io::stdout(), "http://{}/mcp", listener.local_addr()?)?;
    std::thread::scope(|scope| {
        for stream in listener.incoming().flatten() {
            scope.spawn(move || converse(server, state, &stream));
        }
    });
    Ok(ExitCode::SUCCESS)
}

fn converse(server: &Server, state: &Mutex<State>, mut stream: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    while let Some(request) = Request::read(&mut reader) {
        let state = state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut response = respond(server, state, &request);
        if server.has("cors-null") && request.header("origin") == "null" {
            response = response.header("access-control-allow-origin", "null");
            response = response.header("access-control-allow-credentials", true);
        }
        let response = response.header("content-type", "application/json");
        let Response { status, headers, body } = response;
        let length = body.len();
        stream.write_all(
            format!("HTTP/1.1 {status} -\r\n{headers}content-length: {length}\r\n\r\n{body}")
                .as_bytes(),
        )?;
    }
    Ok(())
}

fn refusal(server: &Server, request: &Request) -> Option<Response> {
    let (origin, host) = (request.header("origin"), request.header("host"));
    let is_friend = origin.is_empty()
        || server.has("any-origin")
        || server.has("cors-null") && origin == "null";
    let is_us =
        host.starts_with("127.0.0.1:") || server.has("any-host") || host == "remote.invalid";
    if request.body.starts_with(b"{")
        && request.body.windows(200).take(500).any(|it| it == [b'['; 200])
        && server.has("dies-of-depth")
    {
        std::process::exit(134);
    }
    match request.body.len() > MAX_BODY_BYTES && !server.has("any-size") {
        _ if !is_friend || !is_us => {
            Some(Response::new(403, format!("refused {origin} at {host}")))
        }
        is_too_large => is_too_large.then(|| Response::new(413, "")),
    }
}

fn respond(server: &Server, mut state: MutexGuard<State>, request: &Request) -> Response {
    let is_protected = server.case.needs.contains(&Need::Token);
    if let Some(response) =
        refusal(server, request).or_else(|| is_protected.then(|| tokens::serve(server, request))?)
    {
        return response;
    }
    if request.path != "/mcp" {
        return Response::new(404, "");
    }
    let mut session = request.header(SESSION).to_owned();
    let in_query = tokens::form(&request.query)
        .remove("access_token")
        .filter(|_| server.has("token-in-query"));
    let token = in_query.as_deref().or(request.header("authorization").strip_prefix("Bearer "));
    let is_excused = !is_protected
        || token.is_none() && server.has("token-optional")
        || !session.is_empty() && server.has("token-only-to-open");
    let claims = match token.and_then(|token| tokens::verify(server, token)) {
        _ if is_excused => json!({"sub": "first", "scope": "tools"}),
        Some(claims) => claims,
        None => {
            let metadata =
                format!("http://{}/.well-known/oauth-protected-resource", request.header("host"));
            return Response::new(401, "")
                .header("www-authenticate", format!("Bearer resource_metadata=\"{metadata}\""));
        }
    };
    let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    if message["method"] == "initialize" {
        state.opened += 1;
        if server.has("session-counted") {
            session = state.opened.to_string();
        } else if session.is_empty() || !server.has("session-chosen") {
            session = format!("{:032x}", rand::random::<u128>());
        }
        state.sessions.insert(session.clone(), (claims["sub"].clone(), 0));
    }
    // A forged token names another user, and must not be refused merely for that.
    let is_shared = server.has("session-shared") || claims["sub"] != "second";
    match state.sessions.get_mut(&session).filter(|(user, _)| *user == claims["sub"] || is_shared) {
        _ if session.is_empty() => return Response::new(400, ""),
        None => return Response::new(404, ""),
        Some((_, count)) if *count >= QUOTA && !server.has("any-rate") => {
            return Response::new(429, "");
        }
        Some((_, count)) => *count += 1,
    }
    let is_call = message["method"] == "tools/call";
    match request.verb.as_str() {
        "DELETE" => return Response::new(state.sessions.remove(&session).map_or(404, |_| 200), ""),
        "POST" if message.is_null() => return Response::new(400, ""),
        "POST" if is_call && claims["scope"] != "tools" && !server.has("token-scope") => {
            return Response::new(403, "");
        }
        "POST" => {}
        _ => return Response::new(405, ""),
    }
    let Some(mut reply) = server.answer(&message, token.unwrap_or_default()) else {
        return Response::new(202, "");
    };
    if is_call && server.has("replies-crossed") {
        reply = state.results.entry(message["id"].to_string()).or_insert(reply).clone();
    }
    Response::new(200, reply).header(SESSION, session)
}
