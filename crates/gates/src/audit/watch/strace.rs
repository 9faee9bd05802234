//! Running the server under strace, and reading the system calls that it wrote down.

use std::collections::HashMap;
use std::io::Read;
use std::process::Stdio;

use mcpassay_engine::Run;
use mcpassay_engine::context::Tool;
use mcpassay_source::Pattern;
use mcpassay_wire::Target;
use tempfile::NamedTempFile;

use super::effects::{self, SyscallEffect};

const MAX_TRACE_BYTES: u64 = 64 << 20;
/// A `?` marks a call that some architectures lack.
const CALLS: &str = "trace=execve,openat,?open,?creat,?unlink,unlinkat,?rename,?renameat,renameat2,?mkdir,mkdirat,connect,sendto,sendmmsg";
const FLAGS: [&str; 9] = ["-f", "-qq", "-y", "-x", "-s", "120", "--seccomp-bpf", "-e", CALLS];

static STRING: Pattern = Pattern::new(r#"(?:<(/[^>]*)>, )?"((?:[^"\\]|\\.)*)""#);

/// A tool's name, and whether it says that it is read-only.
pub type Caller = (String, bool);

pub struct Tracing {
    file: NamedTempFile,
    /// How long the trace was at the end of start-up, and at the end of each call.
    marks: Vec<(u64, Option<Caller>)>,
}

pub struct SystemCall<'t> {
    pub thread: u32,
    pub name: &'t str,
    /// With the result, even if strace wrote that later.
    pub line: String,
    /// None during start-up.
    pub caller: Option<&'t Caller>,
}

impl Tracing {
    /// Gives the target that starts the server under strace, or why there can be none.
    pub async fn prepare(target: &Target) -> Result<(Self, Target), String> {
        let mut target = target.clone();
        let (Target::Stdio(launch) | Target::Http { launch: Some(launch), .. }) = &mut target
        else {
            return Err("mcpassay did not start the server, so it cannot trace it".to_owned());
        };
        if let Some(program) = launch.launcher() {
            return Err(format!("strace cannot see through {program}"));
        }
        let strace = which::which("strace").ok().filter(|_| cfg!(target_os = "linux"));
        let strace = strace.ok_or("strace, which needs Linux, is not installed")?;
        let file = tempfile::Builder::new()
            .prefix("mcpassay-trace-")
            .tempfile()
            .map_err(|error| error.to_string())?;
        let mut trial = tokio::process::Command::new(&strace);
        trial.args(FLAGS).arg("-o").arg(file.path()).arg(&strace).arg("-V").kill_on_drop(true);
        let status =
            trial.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().await;
        if !status.is_ok_and(|status| status.success()) {
            return Err("strace is too old, or may not trace here".to_owned());
        }
        let output = ["-o".to_owned(), file.path().display().to_string(), "--".to_owned()];
        let program = std::mem::replace(&mut launch.program, strace.display().to_string());
        launch.args.splice(..0, FLAGS.map(String::from).into_iter().chain(output).chain([program]));
        // Through io_uring, Node would open files unseen.
        launch.env.push(("UV_USE_IO_URING".to_owned(), "0".to_owned()));
        Ok((Self { file, marks: Vec::new() }, target))
    }

    /// Charges all since the last mark to this tool, or to start-up.
    pub fn mark(&mut self, tool: Option<&Tool>) {
        let length = self.file.as_file().metadata().map_or(0, |it| it.len());
        self.marks.push((length, tool.map(|tool| (tool.name.to_owned(), tool.is_read_only))));
    }

    pub fn effects(&self, run: &Run) -> Result<Vec<SyscallEffect>, String> {
        let length = self.marks.last().map_or(0, |mark| mark.0);
        if length > MAX_TRACE_BYTES {
            return Err("the trace is larger than the limit of 64 MiB".to_owned());
        }
        let mut bytes = Vec::new();
        let read = self.file.reopen().and_then(|file| file.take(length).read_to_end(&mut bytes));
        read.map_err(|error| format!("the trace cannot be read: {error}"))?;
        let text = String::from_utf8_lossy(&bytes);
        let calls = self.parse(&text);
        if calls.is_empty() {
            return Err("strace recorded nothing".to_owned());
        }
        Ok(effects::of(run, &calls))
    }

    fn parse<'t>(&'t self, text: &'t str) -> Vec<SystemCall<'t>> {
        let (mut calls, mut unfinished, mut offset) =
            (Vec::<SystemCall>::new(), HashMap::<u32, usize>::new(), 0);
        for line in text.lines() {
            let mark = self.marks.iter().find(|(end, _)| offset < *end);
            offset += line.len() as u64 + 1;
            let Some((Ok(thread), line)) =
                line.split_once(' ').map(|(id, rest)| (id.parse(), rest.trim_start()))
            else {
                continue;
            };
            if let Some((_, rest)) =
                line.strip_prefix("<... ").and_then(|it| it.split_once(" resumed>"))
            {
                if let Some(index) = unfinished.remove(&thread) {
                    calls[index].line += rest;
                }
            } else if let Some((name, _)) =
                line.split_once('(').filter(|(name, _)| !name.contains(' '))
            {
                let start = line.strip_suffix(" <unfinished ...>");
                if start.is_some() {
                    unfinished.insert(thread, calls.len());
                }
                let (line, caller) =
                    (start.unwrap_or(line).to_owned(), mark.and_then(|mark| mark.1.as_ref()));
                calls.push(SystemCall { thread, name, line, caller });
            }
        }
        calls
    }
}

impl SystemCall<'_> {
    pub fn has_succeeded(&self) -> bool {
        self.line.rsplit_once(" = ").is_some_and(|(_, result)| !result.starts_with(['-', '?']))
    }

    /// Each string argument, with the folder that it is relative to if strace gave one.
    pub fn strings(&self) -> impl Iterator<Item = (&str, Vec<u8>)> {
        STRING.all(&self.line).map(|hit| (hit.group(1), unescaped(hit.group(2))))
    }
}

fn unescaped(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, tail @ ..] = rest {
        let (byte, used) = match (first, tail) {
            (b'\\', [b'x', high, low, ..]) => {
                let digit = |it: &u8| char::from(*it).to_digit(16).unwrap_or(0) as u8;
                (digit(high) << 4 | digit(low), 4)
            }
            (b'\\', [b'n', ..]) => (b'\n', 2),
            (b'\\', [other, ..]) => (*other, 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[used..];
    }
    bytes
}
