//! `load`. Counts are held to the server's own, and times only to what a busy machine cannot change.

mod accounting;
mod export;
mod faults;
mod servers;
mod verdicts;
mod workloads;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::{RunOutput, TestDir, TestServer, bare, testbed};

fn paced(args: &str) -> TestServer {
    let mut command = bare(testbed(), &std::env::temp_dir());
    TestServer::announcing(command.args(["paced", "--port", "0"]).args(args.split_whitespace()))
}

fn paced_on_stdio(args: &str) -> TestServer {
    TestServer::stdio([&testbed(), "paced"].into_iter().chain(args.split_whitespace()))
}

/// What a paced server has counted.
fn tally(server: &TestServer) -> Value {
    let mut socket = TcpStream::connect(server.target[0].split('/').nth(2).unwrap()).unwrap();
    socket.write_all(b"GET /tally HTTP/1.1\r\n\r\n").unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

/// Without the probe for blocking, which on a busy machine takes any tool for slow and calls it again.
fn load(dir: &TestDir, server: &TestServer, args: &str) -> RunOutput {
    load_and_probe(dir, server, &format!("{args} --skip load-no-blocking"))
}

/// No word of `args` has a space in it.
fn load_and_probe(dir: &TestDir, server: &TestServer, args: &str) -> RunOutput {
    dir.on(server, &Vec::from_iter(["load"].into_iter().chain(args.split_whitespace())))
}

fn details(out: &RunOutput) -> &Value {
    out.details("load")
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn operation<'a>(out: &'a RunOutput, name: &str) -> &'a Value {
    let mut operations = details(out)["operations"].as_array().unwrap().iter();
    operations.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no operation {name}\n{out}"))
}

fn sum(list: &Value, key: &str) -> f64 {
    list.as_array().unwrap().iter().map(|entry| number(&entry[key])).sum()
}

#[track_caller]
fn assert_clean(out: &RunOutput) {
    assert_eq!((out.code, &details(out)["errors"]), (0, &0.into()), "{out}");
    assert!(number(&details(out)["requests"]) > 0.0, "{out}");
}
