//! The user's part in a login: a browser that follows redirects on loopback and keeps cookies.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use url::{Position, Url};

use crate::support::{RunOutput, TestDir};

/// The head and the body of the response.
pub fn get(url: &Url, cookies: &str) -> (String, String) {
    assert_eq!(url.host_str(), Some("127.0.0.1"));
    let (host, path) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..]);
    let (mut socket, mut response) = (TcpStream::connect(host).unwrap(), String::new());
    let request = format!("GET {path} HTTP/1.0\r\nHost: {host}\r\nCookie: {cookies}\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.to_owned(), body.to_owned())
}

/// `tamper` may change the URL with which the browser goes back to mcpassay.
pub fn visit(mut url: Url, tamper: impl Fn(&str) -> String) {
    let mut jar = BTreeMap::<String, String>::new();
    for _ in 0..10 {
        if url.path() == "/callback" {
            get(&tamper(url.as_str()).parse().unwrap(), "");
            return;
        }
        let (head, body) = get(&url, &jar.values().cloned().collect::<Vec<_>>().join("; "));
        let values = |wanted: &'static str| {
            let headers = head.lines().filter_map(|line| line.split_once(": "));
            headers
                .filter(move |(name, _)| name.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value)
        };
        for cookie in values("set-cookie").filter_map(|value| value.split(';').next()) {
            jar.insert(cookie.split_once('=').unwrap().0.to_owned(), cookie.to_owned());
        }
        url = url
            .join(values("location").next().unwrap_or_else(|| panic!("{head}\n{body}")))
            .unwrap();
    }
    panic!("the login never came back from {url}");
}

/// Runs `mcpassay login`, and visits the URL that it prints, which is then its `stdout`.
pub fn log_in_with(dir: &TestDir, args: &[&str], tamper: impl Fn(&str) -> String) -> RunOutput {
    let mut command = dir.command(&["login", "--no-browser", "--timeout", "60s"]);
    let mut child =
        command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdout = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut stdout).unwrap();
    if let Ok(url) = stdout.trim().parse() {
        visit(url, tamper);
    }
    RunOutput { stdout, ..child.wait_with_output().unwrap().into() }
}

pub fn log_in(dir: &TestDir, args: &[&str]) -> RunOutput {
    let out = log_in_with(dir, args, str::to_owned);
    assert_eq!(out.code, 0, "{out}");
    out
}
