//! Just enough of a client to talk to the testbed.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::{Value, json};

pub const MODERN: &str = "2026-07-28";

/// A running testbed, killed when dropped.
pub struct Testbed {
    pub child: Child,
    output: Box<dyn BufRead>,
}

impl Drop for Testbed {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub fn initialize(revision: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    request(
        "initialize",
        json!({"protocolVersion": revision, "capabilities": {"elicitation": {}}, "clientInfo": client}),
    )
}

pub fn modern(method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}},
    });
    request(method, params)
}

impl Testbed {
    pub fn start(args: &[impl AsRef<std::ffi::OsStr>]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpassay-testbed"));
        command.args(args).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("the testbed starts");
        let output = Box::new(BufReader::new(child.stdout.take().expect("its output is piped")));
        Self { child, output }
    }

    /// Closes both pipes, and waits for the exit.
    pub fn leave(mut self) -> ExitStatus {
        self.output = Box::new(std::io::empty());
        self.child.wait().expect("it is our child")
    }

    pub fn line(&mut self) -> String {
        let mut line = Vec::new();
        self.output.read_until(b'\n', &mut line).expect("its output is readable");
        String::from_utf8_lossy(&line).trim_end().to_owned()
    }

    pub fn send(&mut self, message: &Value) {
        let input = self.child.stdin.as_mut().expect("its input is open");
        input.write_all(format!("{message}\n").as_bytes()).expect("it reads its input");
    }

    /// Sends a message, and returns the next one that is not a notification.
    pub fn exchange(&mut self, message: &Value) -> Value {
        self.send(message);
        loop {
            let next: Value = serde_json::from_str(&self.line()).expect("it writes JSON");
            if next.get("id").is_some() {
                return next;
            }
        }
    }

    /// Reads the URL that an HTTP server announces, and returns its host and port.
    pub fn address(&mut self) -> String {
        self.line().split('/').nth(2).expect("it announces a URL").to_owned()
    }
}

/// Makes one HTTP request, and returns the whole response. HTTP/1.0 keeps the body free of chunk marks.
pub fn http(address: &str, method_and_path: &str, headers: &[&str], body: &Value) -> String {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let request = format!(
        "{method_and_path} HTTP/1.0\r\nHost: {address}\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n{headers}\r\n{body}",
        body.len()
    );
    let mut socket = TcpStream::connect(address).expect("it listens");
    socket.write_all(request.as_bytes()).expect("it reads the request");
    let mut response = String::new();
    socket.read_to_string(&mut response).expect("it responds");
    response
}

pub fn status(response: &str) -> &str {
    response.split(' ').nth(1).unwrap_or_default()
}

pub fn line_with<'a>(response: &'a str, start: &str) -> &'a str {
    response
        .lines()
        .find(|line| line.starts_with(start))
        .unwrap_or_else(|| panic!("no {start} in {response}"))
}
