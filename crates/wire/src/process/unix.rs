//! A child and its descendants on Unix: a process group, plus those that left it.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use mcpassay_model::text::shorten;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, ChildStdin, Command};

use crate::lock;

/// Descendants inherit this variable, which identifies even those that start a new session.
const MARK: &str = "MCPASSAY_CHILD";

pub struct ProcessTree {
    group: Pid,
    mark: String,
    /// In clock ticks since boot. No descendant is older.
    born: u64,
    /// The members at the last look, with their births. One that has shed group, mark and parent since is still known.
    known: Mutex<HashMap<u32, u64>>,
}

impl ProcessTree {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let mark = format!("{}-{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let child = command.env(MARK, &mark).process_group(0).spawn()?;
        let id = child.id().ok_or_else(|| io::Error::other("the process has no id"))?;
        let born = Stat::read(id).map_or(0, |stat| stat.born);
        Ok((
            child,
            Self {
                group: Pid::from_raw(id.cast_signed()),
                mark: format!("{MARK}={mark}\0"),
                born,
                known: Mutex::default(),
            },
        ))
    }

    pub fn terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    pub fn kill(&self) {
        self.signal(Signal::SIGKILL);
    }

    fn signal(&self, signal: Signal) {
        let members = self.members();
        let _ = killpg(self.group, signal);
        for (id, _) in members {
            if Stat::read(id).is_some_and(|stat| stat.group != self.group.as_raw()) {
                let _ = kill(Pid::from_raw(id.cast_signed()), signal);
            }
        }
    }

    /// The id and command line of each living member. Without `/proc`, the group stands for all.
    pub fn members(&self) -> Vec<(u32, String)> {
        let Some(entries) = std::fs::read_dir("/proc").ok().filter(|_| cfg!(target_os = "linux"))
        else {
            let group =
                (self.group.as_raw().cast_unsigned(), "a process in the server's group".to_owned());
            return killpg(self.group, None).map(|()| group).into_iter().collect();
        };
        let ids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let mut living: Vec<_> = ids
            .filter_map(|id| Some((id, Stat::read(id)?)))
            .filter(|(_, stat)| stat.is_alive && stat.born >= self.born)
            .collect();
        living.sort_by_key(|(id, stat)| (stat.born, *id));
        let mut known = lock(&self.known);
        let mut members = HashMap::new();
        for (id, stat) in living {
            let is_kin = known.get(&id) == Some(&stat.born) || members.contains_key(&stat.parent);
            if is_kin || stat.group == self.group.as_raw() || self.has_marked(id) {
                members.insert(id, stat.born);
            }
        }
        *known = members;
        known.keys().map(|id| (*id, command_line(*id))).collect()
    }

    fn has_marked(&self, id: u32) -> bool {
        let environment = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        memchr::memmem::find(&environment, self.mark.as_bytes()).is_some()
    }
}

struct Stat {
    parent: u32,
    is_alive: bool,
    group: i32,
    born: u64,
}

impl Stat {
    fn read(id: u32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name in brackets may hold anything, so the fields are counted from its end.
        let fields = std::str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let fields: Vec<_> = fields.split_whitespace().take(20).collect();
        Some(Self {
            is_alive: !matches!(*fields.first()?, "Z" | "X"),
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            born: fields.get(19)?.parse().ok()?,
        })
    }
}

fn command_line(id: u32) -> String {
    let words = std::fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
    shorten(String::from_utf8_lossy(&words).replace('\0', " ").trim(), 200).into_owned()
}

pub fn signal_name(status: ExitStatus) -> &'static str {
    status
        .signal()
        .and_then(|number| Signal::try_from(number).ok())
        .map_or("a signal", Signal::as_str)
}

/// Tells whether a pipe that we write to has been read empty.
pub struct PipeGauge(Option<OwnedFd>);

impl PipeGauge {
    pub fn new(pipe: &ChildStdin) -> Self {
        Self(pipe.as_fd().try_clone_to_owned().ok())
    }

    pub fn is_empty(&self) -> bool {
        self.0
            .as_ref()
            .and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok())
            .is_none_or(|unread| unread == 0)
    }
}
