//! Mocks, `record`, `init` and `generate`.

mod convert;
mod generate;
mod init;
mod mocks;
mod record;
mod sdk_clients;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{RunOutput, TestDir, outside};

/// A command of ours that runs until it is stopped.
struct Running {
    child: Option<Child>,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child: Some(child) }
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    fn send(&mut self, text: &str) {
        self.child.as_mut().unwrap().stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn signal(self, signal: &str) -> RunOutput {
        let id = self.child.as_ref().unwrap().id().to_string();
        assert!(Command::new("kill").args([signal, &id]).status().unwrap().success());
        self.finish()
    }

    /// Closes its stdin, and waits for it.
    fn finish(mut self) -> RunOutput {
        let mut out = RunOutput::from(self.child.take().unwrap().wait_with_output().unwrap());
        self.stdout.read_to_string(&mut out.stdout).unwrap();
        out
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Sends one request to a port of ours. `head` is the request line, then any headers.
fn send(url: &str, head: &str, body: &str) -> TcpStream {
    let address = url.trim().trim_start_matches("http://").split('/').next().unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let (line, headers) = head.split_once('\n').unwrap_or((head, ""));
    let headers: String = headers.lines().map(|header| format!("{header}\r\n")).collect();
    let host =
        if headers.contains("host:") { String::new() } else { format!("host: {address}\r\n") };
    let length = body.len();
    let request = format!(
        "{line} HTTP/1.1\r\n{host}connection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    );
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

/// The whole response, or the kind of error that came instead.
fn fetch(url: &str, head: &str, body: &str) -> String {
    let mut response = Vec::new();
    match send(url, head, body).read_to_end(&mut response) {
        Ok(_) => String::from_utf8_lossy(&response).into_owned(),
        Err(error) => error.kind().to_string(),
    }
}

fn read(dir: &TestDir, name: &str) -> String {
    std::fs::read_to_string(dir.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from\n{text}");
    }
}

/// Lets a script on the desk import the SDKs.
fn link_packages(dir: &TestDir) {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_dir as symlink;
    symlink(outside::installed("node_modules"), dir.path("node_modules")).unwrap();
}

/// How many scenarios of a run of `test` had this outcome.
fn scenarios(out: &RunOutput, outcome: &str) -> usize {
    let gates = out.record["gates"].as_array().unwrap();
    let gate = gates.iter().find(|gate| gate["name"] == "scenarios").unwrap();
    gate["details"]["scenarios"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["outcome"] == outcome)
        .count()
}

fn call(id: u64, name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}
