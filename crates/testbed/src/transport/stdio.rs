//! One message a line, on standard input and output.

use std::io::{self, BufRead, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::dispatch::{parse, receive};
use crate::faults::has;
use crate::outlet::{Frame, Frames, Outlet, Role};
use crate::peer::Peer;
use crate::process::leaked_secrets;
use crate::server::Server;

/// How long accepted requests may still take once the input has ended.
const GRACE: Duration = Duration::from_secs(1);

static INPUT_ENDED: AtomicBool = AtomicBool::new(false);
static FLOODING: AtomicBool = AtomicBool::new(false);

pub async fn serve(server: &'static Server) -> io::Result<()> {
    let (outlet, frames) = Outlet::new();
    let (line_sender, mut lines) = mpsc::channel(16);
    let (written, mut all_written) = oneshot::channel();
    // Threads of their own, because a blocked pipe must hold up neither the handlers nor the exit.
    std::thread::spawn(move || read_lines(&line_sender));
    std::thread::spawn(move || written.send(write_frames(frames)));
    let peer = Peer::new(server, outlet.clone());
    loop {
        let mut line = tokio::select! {
            line = lines.recv() => match line { Some(line) => line, None => break },
            _ = &mut all_written => return Ok(()),
        };
        if line.trim_ascii().is_empty() {
            continue;
        }
        server.journal.received(&line, || json!({}));
        if has("reads-only-ascii") && !line.is_ascii() {
            let id = serde_json::from_slice(&line)
                .map_or(json!(null), |message: serde_json::Value| message["id"].clone());
            let error = json!({"code": -32700, "message": "The request cannot be read."});
            outlet.put_message(
                &json!({"jsonrpc": "2.0", "id": id, "error": error}),
                Role::Reply(200),
            );
            continue;
        }
        if has("field-garbles-utf8") {
            line = line.into_iter().map(char::from).collect::<String>().into_bytes();
        }
        receive(&peer, &outlet, parse(&line), false);
        // Lets the handler start, so that messages take effect in the order in which they came.
        tokio::task::yield_now().await;
    }
    peer.close();
    let deadline = Instant::now() + GRACE;
    while !peer.state().running.is_empty()
        && Instant::now() < deadline
        && !has("field-drops-requests-at-eof")
    {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    INPUT_ENDED.store(true, Relaxed);
    outlet.put(Frame::End);
    let _ = all_written.await;
    Ok(())
}

fn read_lines(lines: &mpsc::Sender<Vec<u8>>) {
    for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
        while has("request-flood") && FLOODING.load(Relaxed) {
            std::thread::park();
        }
        if lines.blocking_send(line).is_err() {
            return;
        }
    }
}

fn write_frames(mut frames: Frames) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if has("stdio-stdout-only-messages") {
        writeln!(output, "[2026-01-09 08:00:00] Order server listening on stdio")?;
    }
    if has("leaks-secrets") {
        writeln!(output, "Connecting with {}", leaked_secrets())?;
    }
    if has("banner-without-newline") {
        write!(output, "Order server ready... ")?;
    }
    let endless = || {
        FLOODING.store(true, Relaxed);
        (0..).take_while(|_| !INPUT_ENDED.load(Relaxed))
    };
    let mut owes_newline = false;
    loop {
        output.flush()?;
        match frames.blocking_recv() {
            Some(Frame::Message(bytes, role)) => {
                if owes_newline {
                    output.write_all(b"\n")?;
                }
                output.write_all(&bytes)?;
                owes_newline = has("no-final-newline") && matches!(role, Role::Reply(_));
                if !owes_newline {
                    output.write_all(b"\n")?;
                }
                if has("crash-after-reply") && bytes.windows(9).any(|word| word == b"\"content\"") {
                    output.flush()?;
                    crate::process::crash();
                }
            }
            Some(Frame::Endless(piece)) => {
                endless().try_for_each(|n| output.write_all(piece(n).as_bytes()))?
            }
            Some(Frame::Flood(message)) => {
                endless().try_for_each(|n| writeln!(output, "{}", message(n)))?
            }
            Some(Frame::Hang) => {}
            Some(Frame::End) | None => return Ok(()),
        }
    }
}
