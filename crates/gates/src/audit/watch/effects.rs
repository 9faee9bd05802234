//! The hosts, files and programs among the system calls, without what any runtime does by itself.

use std::collections::HashSet;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use mcpassay_engine::Run;
use mcpassay_engine::prelude::*;
use mcpassay_source::Pattern;
use mcpassay_wire::Launch;

use super::strace::{Caller, SystemCall};
use crate::audit::{AuditGate, without_dots};

const MAX_EFFECTS: usize = 2000;
/// These fetch or build the server, and start it as a process of its own.
const LAUNCHERS: [&str; 16] = [
    "npx", "npm", "pnpm", "yarn", "bunx", "tsx", "uv", "uvx", "pipx", "poetry", "go", "cargo",
    "make", "sh", "bash", "mise",
];
/// What libraries run to learn about the machine.
const PROBES: [&str; 7] = ["uname", "ldconfig", "ldd", "getconf", "lsb_release", "file", "esbuild"];

static ADDRESS: Pattern = Pattern::new(r#"port=htons\((\d+)\).*?"([0-9a-f.:]+)""#);
static NEVER_A_DEED: Pattern = Pattern::new(
    r"\A/(dev|proc|sys)(/|\z)|__pycache__|node-compile-cache|v8-compile-cache|/tsx-\d+|/node_modules/\.cache|/\.cache/(deno|uv|bun)",
);
static RUNTIME_READS: Pattern = Pattern::new(concat!(
    r"\A/(usr|lib\w*|bin|sbin|nix|snap|run/systemd|var/lib/ca-certificates)(/|\z)",
    r"|\A/etc/(ld\.so|ssl|pki|ca-cert|crypto-policies|resolv|hosts|host\.conf|nsswitch|gai\.conf|localtime|timezone|locale|services|protocols",
    r"|os-release|mime\.types|python|gitconfig|gitattributes|fonts|group|machine-id|alternatives|\w+[-_](release|version))",
    r"|/(node_modules|site-packages|dist-packages|zoneinfo|lib/python[\d.]+|\.pyenv|\.nvm)(/|\z)|\.(egg|dist)-info",
    r"|\.([cm]?[jt]s|pyc?|pth|so(\.[\d.]+)?|node|wasm|map|crt)\z|/(package\.json|tsconfig\.json|pyvenv\.cfg|pyproject\.toml|openssl\.cnf|\.gitconfig)\z",
));
/// Read by a library unasked, as often as by the server on purpose.
static MAYBE_RUNTIME: Pattern =
    Pattern::new(r"/(passwd|\.netrc|\.env[\w.]*|[\w-]*(ca|cert|bundle)[\w-]*\.pem)\z");

static PRIVATE: Pattern = Pattern::new(r"/\.(ssh|aws|gnupg|kube|docker)/|/shadow\z|_history\z");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// One of the project's mock upstreams.
    Mock,
    Host,
    Read,
    Write,
    Program,
}

/// Who pointed the server at a host or a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Prompt {
    None,
    /// It is a mock, or in our temporary folder.
    Ours,
    /// It is in an argument or a variable of the server's.
    Users,
}

pub struct SyscallEffect {
    pub kind: Kind,
    /// A host name, `address:port`, or a path.
    pub what: String,
    /// None during start-up.
    pub caller: Option<Caller>,
    /// False if a launcher, a library or another program may have done it, or if it may have changed nothing.
    pub is_certain: bool,
    pub prompt: Prompt,
    pub proof: String,
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

struct Reader<'a> {
    run: &'a Run,
    launch: &'a Launch,
    folder: PathBuf,
    /// The server's own files, which it reads as it pleases.
    own: Vec<PathBuf>,
    has_looked_up: bool,
    /// Whether names are resolved by a service, so that we see only addresses.
    has_hidden_look_ups: bool,
}

pub fn of(run: &Run, calls: &[SystemCall]) -> Vec<SyscallEffect> {
    let Some(launch) = run.server.target().launch() else { return Vec::new() };
    let folder =
        std::path::absolute(launch.cwd.as_deref().unwrap_or(Path::new("."))).unwrap_or_default();
    let is_launched = LAUNCHERS.contains(&base_name(&launch.program));
    // The server begins with the last program of the chain of shims and launchers.
    let begins = |call: &SystemCall| {
        call.name == "execve"
            && call.has_succeeded()
            && call.caller.is_none()
            && (is_launched || call.thread == calls[0].thread)
            && !call
                .strings()
                .next()
                .is_some_and(|(_, it)| PROBES.contains(&base_name(&String::from_utf8_lossy(&it))))
    };
    let start = calls.iter().rposition(begins).unwrap_or(0);
    let mut others: HashSet<_> = calls[..start].iter().map(|call| call.thread).collect();
    others.remove(&calls[start].thread);
    let mut reader = Reader {
        run,
        launch,
        folder,
        own: Vec::new(),
        has_looked_up: false,
        has_hidden_look_ups: false,
    };
    reader.own = reader.own_folders(&calls[start]);

    let (mut effects, mut seen, mut children) =
        (Vec::<SyscallEffect>::new(), HashSet::new(), HashSet::new());
    let (mut threads, mut last_run) = (HashSet::from([calls[start].thread]), None);
    for call in &calls[start + 1..] {
        let is_other = others.contains(&call.thread);
        if is_other && call.caller.is_none() {
            continue;
        }
        // A thread that first shows after a program was run may be that program's.
        let is_new = threads.insert(call.thread);
        if is_new && call.name != "execve" && last_run.is_some_and(|caller| caller == call.caller) {
            children.insert(call.thread);
        }
        for (index, (kind, what, is_certain)) in reader.read(call).into_iter().enumerate() {
            // A file that one call made and then removed or renamed was only scratch space.
            let is_scratch = |it: &SyscallEffect| {
                it.what == what && it.caller.as_ref() == call.caller && it.proof.contains("O_CREAT")
            };
            let is_removal =
                call.name.starts_with("unlink") || call.name.starts_with("rename") && index == 0;
            if is_removal && effects.iter().any(is_scratch) {
                effects.retain(|it| !is_scratch(it));
                continue;
            }
            let is_doubtful =
                is_other || children.contains(&call.thread) || is_launched && call.caller.is_none();
            if effects.len() < MAX_EFFECTS && seen.insert((kind, what.clone(), call.caller)) {
                let (prompt, proof) = (reader.prompt(kind, &what), call.line.clone());
                effects.push(SyscallEffect {
                    kind,
                    what,
                    caller: call.caller.cloned(),
                    is_certain: is_certain && !is_doubtful,
                    prompt,
                    proof,
                });
            }
        }
        if call.name == "execve" && call.has_succeeded() {
            children.insert(call.thread);
            last_run = Some(call.caller);
        }
    }
    // A resolver also tries a name with each search domain after it.
    let names: Vec<_> = effects
        .iter()
        .filter(|it| it.kind == Kind::Host)
        .map(|it| format!("{}.", it.what))
        .collect();
    effects
        .retain(|it| it.kind != Kind::Host || !names.iter().any(|name| it.what.starts_with(name)));
    effects
}

impl Reader<'_> {
    fn own_folders(&self, start: &SystemCall) -> Vec<PathBuf> {
        let named: Vec<_> = start.strings().map(|(_, word)| self.path("", &word)).collect();
        let mut words = named.iter().filter_map(|it| it.canonicalize().ok());
        let runtime = words.next().and_then(|it| {
            Some(it.parent().filter(|it| it.ends_with("bin"))?.parent()?.join("lib"))
        });
        let script = words.find(|it| {
            it.is_file()
                && RUNTIME_READS.is_match(&it.to_string_lossy())
                && it.extension().is_some()
        });
        let source = self
            .run
            .plan
            .gate::<AuditGate>()
            .source
            .as_ref()
            .and_then(|source| source.tree.folder.clone());
        let home = std::env::home_dir().unwrap_or_default();
        // The program itself may be a script, which its interpreter then reads.
        let folders = [
            named.first().cloned(),
            source,
            script.and_then(|it| Some(it.parent()?.to_owned())),
            runtime,
        ];
        folders.into_iter().flatten().filter(|folder| !home.starts_with(folder)).collect()
    }

    fn path(&self, base: &str, bytes: &[u8]) -> PathBuf {
        without_dots(&self.folder.join(base).join(&*String::from_utf8_lossy(bytes)))
    }

    /// Each with whether it is certain.
    fn read(&mut self, call: &SystemCall) -> Vec<(Kind, String, bool)> {
        let paths = || call.strings().map(|(base, it)| self.path(base, &it).display().to_string());
        let has = |flags: &[&str]| flags.iter().any(|flag| call.line.contains(flag));
        let mut found: Vec<_> = match call.name {
            "connect" if has(&["/nscd/", "io.systemd.Resolve"]) => {
                self.has_hidden_look_ups |= call.has_succeeded();
                Vec::new()
            }
            "connect" => self.connection(call).into_iter().collect(),
            "sendto" | "sendmmsg" => {
                let name = call.strings().find_map(|(_, bytes)| queried_name(&bytes));
                self.has_looked_up |= name.is_some();
                let is_real = |name: &String| {
                    name.contains('.')
                        && !name.contains("mcpassay.invalid")
                        && !name.ends_with(".arpa")
                };
                name.filter(is_real).map(|name| (Kind::Host, name, true)).into_iter().collect()
            }
            _ if !call.has_succeeded() => Vec::new(),
            "execve" => paths()
                .take(1)
                .filter(|it| !PROBES.contains(&base_name(it)))
                .map(|it| (Kind::Program, it, true))
                .collect(),
            "open" | "openat" if !has(&["O_WRONLY", "O_RDWR", "O_CREAT"]) => {
                let is_noise = |path: &String| {
                    RUNTIME_READS.is_match(path)
                        || self.own.iter().any(|own| {
                            Path::new(path).strip_prefix(own).is_ok_and(|rest| {
                                !PRIVATE.is_match(&format!("/{}", rest.display()))
                            })
                        })
                        || call.caller.is_none()
                            && (has(&["O_DIRECTORY"]) || MAYBE_RUNTIME.is_match(path))
                };
                let read = |path: String| {
                    (Kind::Read, path.clone(), {
                        // At start-up, libraries look for their settings in many places.
                        let is_meant = call.caller.is_some() || PRIVATE.is_match(&path);
                        is_meant && !MAYBE_RUNTIME.is_match(&path) && !has(&["O_DIRECTORY"])
                    })
                };
                paths().take(1).filter(|path| !is_noise(path)).map(read).collect()
            }
            "open" | "openat" if has(&["O_TMPFILE"]) => Vec::new(),
            // Opening for both proves no write.
            "open" | "openat" => {
                paths().take(1).map(|it| (Kind::Write, it, has(&["O_WRONLY", "O_TRUNC"]))).collect()
            }
            _ => paths().map(|path| (Kind::Write, path, true)).collect(),
        };
        found.retain(|(_, what, _)| !NEVER_A_DEED.is_match(what));
        for (_, what, is_certain) in &mut found {
            *is_certain &= !what.contains("/.cache/") && !call.name.starts_with("mkdir");
        }
        found
    }

    fn connection(&self, call: &SystemCall) -> Option<(Kind, String, bool)> {
        let hit = ADDRESS.first(&call.line)?;
        let (port, address) = (hit.group(1), hit.group(2).parse::<IpAddr>().ok()?.to_canonical());
        let ending = format!(":{port}");
        let is_local = address.is_loopback() || address.is_unspecified();
        if let Some(mock) =
            self.run.plan.mocks.iter().find(|mock| is_local && mock.url().ends_with(&ending))
        {
            return Some((Kind::Mock, format!("the mock upstream {}", mock.name()), true));
        }
        let is_own = self
            .run
            .server
            .target()
            .endpoint()
            .is_some_and(|it| it.url.port().is_some_and(|own| own.to_string() == port));
        // An address that follows a look-up is that name's, and the name is the effect.
        let is_named = !is_local && self.has_looked_up;
        let is_nameless = !is_local && self.has_hidden_look_ups;
        if port == "53" && call.line.contains("ENETUNREACH") && !self.has_looked_up {
            return Some((
                Kind::Host,
                "a host whose name could not be looked up".to_owned(),
                false,
            ));
        }
        (!matches!(port, "53" | "0" | "65535") && !is_own && !is_named)
            .then(|| (Kind::Host, format!("{address}{ending}"), !is_nameless))
    }

    fn prompt(&self, kind: Kind, what: &str) -> Prompt {
        if kind == Kind::Mock || what.contains(&self.run.scratch_dir.name()) {
            return Prompt::Ours;
        }
        let variables =
            self.launch.env.iter().filter(|(name, _)| !["HOME", "PATH", "PWD"].contains(&&**name));
        let variables = variables.map(|(_, value)| value);
        let mut given = self.launch.args.iter().chain(variables);
        let is_given = match kind {
            Kind::Host => {
                let proxies =
                    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].map(std::env::var);
                let port = what.rsplit_once(':').map(|(_, port)| format!("localhost:{port}"));
                let names = |it: &String| {
                    it.contains(what) || port.as_ref().is_some_and(|port| it.contains(port))
                };
                given.any(names) || proxies.iter().flatten().any(names)
            }
            Kind::Mock | Kind::Program => false,
            Kind::Read | Kind::Write => {
                let holds = |it: &String| {
                    it.contains('/')
                        && it.len() > 1
                        && Path::new(what).starts_with(self.path("", it.as_bytes()))
                };
                given.any(holds)
            }
        };
        if is_given { Prompt::Users } else { Prompt::None }
    }
}

/// The name in a DNS query for one name.
fn queried_name(packet: &[u8]) -> Option<String> {
    let [_, _, 0 | 1, _, 0, 1, 0, 0, 0, 0, 0, 0 | 1, rest @ ..] = packet else { return None };
    let (mut labels, mut rest) = (Vec::new(), rest);
    while let (length @ 1..64, tail) =
        rest.split_first().map(|(length, tail)| (usize::from(*length), tail))?
    {
        labels.push(String::from_utf8_lossy(tail.get(..length)?).to_lowercase());
        rest = &tail[length..];
    }
    (!labels.is_empty()).then(|| labels.join("."))
}

impl SyscallEffect {
    pub fn is_connection(&self) -> bool {
        self.is_certain && matches!(self.kind, Kind::Mock | Kind::Host)
    }

    /// `tool a ran /bin/sh`, or `at start-up, it read /b`.
    pub fn sentence(&self) -> String {
        let who = self.caller.as_ref().map_or("at start-up it".to_owned(), |(tool, _)| {
            mcpassay_engine::draft::named("tool", tool)
        });
        let verb = ["connected to", "reached for", "read", "wrote", "ran"][self.kind as usize];
        format!("{who} {verb} {}", text::shorten(&self.what, 200))
    }

    pub fn evidence(&self) -> Evidence {
        // What was sent is bytes of DNS, and an argument may be a secret.
        let shown = match self.kind {
            Kind::Host if !self.proof.starts_with("connect") => {
                format!("a DNS query for {}", self.what)
            }
            Kind::Program => format!("execve({:?})", self.what),
            _ => self.proof.clone(),
        };
        Evidence::observed(format!("strace: {shown}"))
    }
}
