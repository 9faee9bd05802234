//! A running monitor, a webhook, and waiting for either.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::TestDir;

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Dropping it is `kill -9`.
pub struct Running(Child);

impl Running {
    pub fn start(dir: &TestDir, args: &[&str]) -> Self {
        Self::spawn(dir, &mut dir.command(&[&["monitor"], args].concat()))
    }

    /// Its standard error goes to `monitor.log`.
    pub fn spawn(dir: &TestDir, command: &mut Command) -> Self {
        let log = std::fs::File::create(dir.path("monitor.log")).unwrap();
        Self(command.stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.id().cast_signed()), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the monitor's end", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Hook {
    pub url: String,
    bodies: Arc<Mutex<Vec<Value>>>,
}

impl Hook {
    /// Answers with these statuses, and then with 200. For a status of 0 it never answers.
    pub fn answering(statuses: &[u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hooks/s3cret-path", listener.local_addr().unwrap());
        let (bodies, mut statuses) =
            (Arc::<Mutex<Vec<Value>>>::default(), Vec::from(statuses).into_iter());
        let (received, mut held) = (bodies.clone(), Vec::new());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(body) = body_of(&stream) else { continue };
                received.lock().unwrap().push(body);
                match statuses.next().unwrap_or(200) {
                    0 => held.push(stream),
                    status => {
                        drop(write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n"))
                    }
                }
            }
        });
        Self { url, bodies }
    }

    pub fn received(&self) -> Vec<Value> {
        self.bodies.lock().unwrap().clone()
    }
}

fn body_of(stream: &TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = head.collect();
    let length =
        head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    serde_json::from_reader(reader.take(length)).ok()
}

/// The status line and the body.
pub fn get(address: &str, host: &str, path: &str) -> (String, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n").unwrap();
    let response = std::io::read_to_string(stream).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.lines().next().unwrap().to_owned(), body.to_owned())
}
