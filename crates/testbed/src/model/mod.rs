//! A scripted stand-in for the model providers: `mcpassay-testbed model SCRIPT.json [LOG]`.
//!
//! It prints its URL, serves all four APIs, and appends each request to the log as a line of JSON.
//! The script is a list of `{"when": TEXT, "replies": [REPLY, ...]}`. A request takes the next reply
//! of the first entry whose text is in its body, going round when they run out. An entry with
//! `"turns"` in place of `"replies"` goes by how many replies the conversation holds, so that
//! concurrent conversations do not disturb each other.
//!
//! A reply has any of `text`, `calls` (of `{name, arguments}`; a string is sent as malformed
//! arguments), and `stop` (`cut-off` or `refused`). Or it has `status`, with `headers` and `body`.
//! Or it is `"hang"` or `"truncated"`.

mod pairing;
mod shapes;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::ExitCode;
use std::sync::Mutex;

use serde_json::{Map, Value, json};

use self::shapes::Api;
use crate::server::lock;

struct StandIn {
    script: Vec<Value>,
    /// How often each entry of the script has been used.
    uses: Vec<usize>,
    log: Option<File>,
}

/// `args` start with this server's name.
pub fn main(args: &[String]) -> io::Result<ExitCode> {
    let script = args.get(1).ok_or_else(|| io::Error::other("usage: model SCRIPT.json [LOG]"))?;
    let script: Vec<Value> = serde_json::from_slice(&std::fs::read(script)?)?;
    let log = args.get(2).map(File::create).transpose()?;
    let stand_in = &Mutex::new(StandIn { uses: vec![0; script.len()], script, log });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    writeln!(io::stdout(), "http://{}", listener.local_addr()?)?;
    std::thread::scope(|scope| {
        for socket in listener.incoming().flatten() {
            scope.spawn(move || serve(stand_in, &socket));
        }
    });
    Ok(ExitCode::SUCCESS)
}

fn serve(stand_in: &Mutex<StandIn>, mut socket: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let headers: Map<_, _> = (head.iter().filter_map(|line| line.split_once(": ")))
        .map(|(name, value)| (name.to_lowercase(), value.into()))
        .collect();
    let length = headers.get("content-length").and_then(|it| it.as_str()?.parse().ok());
    let mut body = Vec::new();
    reader.by_ref().take(length.unwrap_or(0)).read_to_end(&mut body)?;
    let body: Value = serde_json::from_slice(&body)?;

    let reply = lock(stand_in).answer(&json!({"path": path, "headers": headers, "body": body}))?;
    if reply == "hang" {
        return reader.read(&mut [0]).map(drop);
    }
    let body = reply["body"].as_str().map_or_else(|| reply["body"].to_string(), str::to_owned);
    let length = body.len() + if reply == "truncated" { 100 } else { 0 };
    let mut head = format!("HTTP/1.1 {} Scripted\r\n", reply["status"].as_u64().unwrap_or(200));
    for (name, value) in reply["headers"].as_object().into_iter().flatten() {
        head += &format!("{name}: {}\r\n", value.as_str().unwrap_or_default());
    }
    write!(socket, "{head}content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}")
}

impl StandIn {
    fn answer(&mut self, request: &Value) -> io::Result<Value> {
        if let Some(log) = &mut self.log {
            log.write_all(format!("{request}\n").as_bytes())?;
        }
        let refusal = |status: u16, message: &str| {
            Ok(json!({"status": status, "body": {"error": {"message": message}}}))
        };
        let Some(api) = Api::at(request["path"].as_str().unwrap_or_default()) else {
            return refusal(404, "no such endpoint");
        };
        let body = &request["body"];
        let turn = match pairing::earlier_turns(api, body) {
            Ok(turn) => turn,
            Err(fault) => return refusal(400, &fault),
        };
        let text = body.to_string();
        let applies = |entry: &Value| text.contains(entry["when"].as_str().unwrap_or_default());
        let Some(place) = self.script.iter().position(applies) else {
            return refusal(400, "the script has no entry for this request");
        };
        let entry = &self.script[place];
        let (replies, index) = match entry["turns"].as_array() {
            Some(turns) => (turns, turn),
            None => {
                (entry["replies"].as_array().ok_or(io::ErrorKind::InvalidData)?, self.uses[place])
            }
        };
        self.uses[place] += 1;
        let reply = &replies[index % replies.len()];
        let is_raw = reply.is_string() || reply.get("status").is_some();
        Ok(if is_raw { reply.clone() } else { json!({"body": api.render(reply, turn)}) })
    }
}
