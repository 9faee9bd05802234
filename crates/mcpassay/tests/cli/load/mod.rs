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

use crate::support::{Desk, Ran, Served, bare, testbed};

fn paced(args: &str) -> Served {
    let mut command = bare(testbed(), &std::env::temp_dir());
    Served::announcing(command.args(["paced", "--port", "0"]).args(args.split_whitespace()))
}

fn paced_on_stdio(args: &str) -> Served {
    Served::stdio([&testbed(), "paced"].into_iter().chain(args.split_whitespace()))
}

/// What a paced server has counted.
fn tally(server: &Served) -> Value {
    let mut socket = TcpStream::connect(server.target[0].split('/').nth(2).unwrap()).unwrap();
    socket.write_all(b"GET /tally HTTP/1.1\r\n\r\n").unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

/// Without the probe for blocking, which on a busy machine takes any tool for slow and calls it again.
fn load(desk: &Desk, server: &Served, args: &str) -> Ran {
    load_and_probe(desk, server, &format!("{args} --skip load-no-blocking"))
}

/// No word of `args` has a space in it.
fn load_and_probe(desk: &Desk, server: &Served, args: &str) -> Ran {
    desk.on(server, &Vec::from_iter(["load"].into_iter().chain(args.split_whitespace())))
}

fn details(ran: &Ran) -> &Value {
    ran.details("load")
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn operation<'a>(ran: &'a Ran, name: &str) -> &'a Value {
    let mut operations = details(ran)["operations"].as_array().unwrap().iter();
    operations.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no operation {name}\n{ran}"))
}

fn sum(list: &Value, key: &str) -> f64 {
    list.as_array().unwrap().iter().map(|entry| number(&entry[key])).sum()
}

#[track_caller]
fn assert_clean(ran: &Ran) {
    assert_eq!((ran.code, &details(ran)["errors"]), (0, &0.into()), "{ran}");
    assert!(number(&details(ran)["requests"]) > 0.0, "{ran}");
}
