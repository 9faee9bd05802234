//! What the final stage of a Dockerfile holds.

use std::collections::HashMap;

use mcpassay_model::secrets::{is_credential_name, is_public_setting};
use mcpassay_model::text::quote;
use parse_dockerfile::{Command, Dockerfile, Instruction, Source, Stage};

use crate::code::secrets::is_placeholder;
use crate::docs::{Docs, RESOURCE_LIMITS};
use crate::pattern::Pattern;
use crate::tree::{File, Place, Role, Tree};

static SMALL: Pattern = Pattern::new(
    r"alpine|slim|distroless|\Ascratch\z|chainguard|cgr\.dev|wolfi|busybox|minimal|micro|chisel|\A(debian|ubuntu)\b",
);
static LARGE: Pattern =
    Pattern::new(r"\A(node|python|ruby|openjdk|buildpack-deps|centos|fedora|oven/bun)\b");
static TOOLCHAIN: Pattern = Pattern::new(r"\A(golang|rust|gcc|maven|gradle|buildpack-deps)\b");
static INSTALLS: Pattern = Pattern::new(
    r"\b(?:apt-get|apt|apk|yum|dnf|microdnf)\b[^&;|\n]*? (?:install|add)\b([^&;|\n]*)",
);
static REMOVES: Pattern =
    Pattern::new(r"\b(apk del|apt(-get)?( -\S+)* (purge|remove)|(yum|dnf) remove)\b");
static BUILD_TOOL: Pattern = Pattern::new(
    r"\s(build-essential|build-base|gcc|g\+\+|clang|make|cmake|gdb|cargo|golang|python3-dev)(?:[\s=]|\z)",
);
static SSH: Pattern = Pattern::new(r"\s(openssh[\w-]*|ssh|dropbear)(?:[\s=]|\z)");
static SETTING: Pattern = Pattern::new(r#"([A-Za-z_]\w*)[= ]\s*["']?([^\s"']*)"#);
static KEY_FILE: Pattern =
    Pattern::new(r"(\A|/)(\.env|\.ssh/?|id_(rsa|ed25519|ecdsa)|\.aws/?|credentials\.json)\z");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Syntax,
    Pinning,
    Size,
    User,
    BuildTools,
    Ssh,
    Secrets,
}

#[derive(Debug)]
pub struct Flaw {
    pub aspect: Aspect,
    pub message: String,
    pub place: Place,
    /// False if it depends on an image that we cannot see into.
    pub is_certain: bool,
}

pub struct Container {
    /// The `FROM` of the final stage.
    pub base: Place,
    pub flaws: Vec<Flaw>,
}

pub fn read(tree: &Tree, home: &str) -> Option<Container> {
    let is_recipe = |file: &&File| {
        (file.is_named(&["dockerfile", "containerfile"])
            || file.extension().eq_ignore_ascii_case("dockerfile"))
            && matches!(file.role, Role::Config | Role::Other)
            && !["ignore", "dev", "test"].iter().any(|it| file.name().contains(it))
            && !file.path.contains(".devcontainer")
    };
    let own = tree.within(home).filter(is_recipe).min_by_key(|file| file.path.len());
    // A monorepo's Dockerfile is this package's only if it names the package's folder.
    let folder = tree.folder.as_ref().map(|it| it.join(home));
    let folder = folder.as_ref().and_then(|it| it.file_name()?.to_str());
    let names_it = |file: &&File| folder.is_some_and(|it| file.text().contains(it));
    let file = own.or_else(|| tree.upwards(home).filter(is_recipe).find(names_it))?;
    Some(match parse_dockerfile::parse(file.text()) {
        Ok(dockerfile) => Inspection { file, flaws: Vec::new() }.of(&dockerfile),
        Err(error) => {
            let place = Place { line: Some(error.line()).filter(|it| *it > 0), ..file.whole() };
            let message = format!("the Dockerfile cannot be read: {error}");
            let flaw = Flaw { aspect: Aspect::Syntax, message, place, is_certain: true };
            Container { base: file.whole(), flaws: vec![flaw] }
        }
    })
}

/// Where a memory limit is set, in a deployment file, or stated, in the docs.
pub fn resource_limits(tree: &Tree, home: &str, docs: &Docs) -> Option<Place> {
    let is_deployment = |file: &&File| {
        file.role != Role::Vendored
            && (matches!(file.extension(), "yaml" | "yml") || file.is_named(&["dockerfile"]))
    };
    let mut files = tree.within(home).chain(tree.upwards(home)).filter(is_deployment);
    let set = files.find_map(|file| Some(file.at(RESOURCE_LIMITS.first(file.text())?.start())));
    set.or_else(|| docs.find(&RESOURCE_LIMITS))
}

struct Inspection<'a> {
    file: &'a File,
    flaws: Vec<Flaw>,
}

impl Inspection<'_> {
    fn flaw(&mut self, aspect: Aspect, is_certain: bool, offset: usize, message: String) {
        self.flaws.push(Flaw { aspect, message, place: self.file.at(offset), is_certain });
    }

    fn of(mut self, dockerfile: &Dockerfile) -> Container {
        let settings = dockerfile.global_args().flat_map(|arg| SETTING.all(&arg.arguments.value));
        let defaults: HashMap<_, _> = settings.map(|hit| (hit.group(1), hit.group(2))).collect();
        let stages: Vec<_> = dockerfile.stages().collect();
        // The final stage holds all that the stages that it is built on hold.
        let (mut chain, mut next, mut image) =
            (Vec::new(), stages.len().checked_sub(1), String::new());
        while let Some(index) = next {
            chain.insert(0, &stages[index]);
            image = substituted(&stages[index].from.image.value, &defaults);
            let is_base = |it: &Stage| {
                it.from.as_.as_ref().is_some_and(|name| name.1.value.eq_ignore_ascii_case(&image))
            };
            next = stages[..index].iter().rposition(is_base);
        }
        let from = chain.first().map_or(0, |stage| stage.from.from.span.start);
        let image = image.trim_start_matches("docker.io/").trim_start_matches("library/");
        self.base(image, from);
        let instructions: Vec<_> = chain.iter().flat_map(|stage| stage.instructions).collect();
        self.user(image, from, &instructions);
        instructions.into_iter().for_each(|instruction| self.instruction(instruction));
        Container { base: self.file.at(from), flaws: self.flaws }
    }

    fn base(&mut self, image: &str, at: usize) {
        let name = quote(image.split('@').next().unwrap_or(image));
        let tag = image.rsplit('/').next().and_then(|it| it.split_once(':')).map_or("", |it| it.1);
        let has_version = tag.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            || tag.contains("python3.");
        if !has_version && !image.contains("@sha256:") && image != "scratch" {
            let message = format!("the base image {name} is not pinned to a version or a digest");
            self.flaw(Aspect::Pinning, !image.contains('$'), at, message);
        }
        if TOOLCHAIN.is_match(image) {
            self.flaw(
                Aspect::BuildTools,
                true,
                at,
                format!("the final stage is built on {name}, which holds a compiler"),
            );
        } else if !SMALL.is_match(image) {
            let is_large = LARGE.is_match(image)
                && image.split('@').next().is_some_and(|it| it.contains(':') || it == image);
            self.flaw(
                Aspect::Size,
                is_large,
                at,
                format!("the base image {name} is not a slim, Alpine or distroless one"),
            );
        }
    }

    fn user(&mut self, image: &str, from: usize, instructions: &[&Instruction]) {
        let last = instructions.iter().rev().find_map(|it| match it {
            Instruction::User(user) => Some(user),
            _ => None,
        });
        match last {
            Some(user)
                if matches!(user.arguments.value.trim().split(':').next(), Some("root" | "0")) =>
            {
                self.flaw(
                    Aspect::User,
                    true,
                    user.user.span.start,
                    "the final stage runs as root".to_owned(),
                );
            }
            None if !["nonroot", "chainguard", "cgr.dev", "unprivileged"]
                .iter()
                .any(|it| image.contains(it)) =>
            {
                let is_known = [&SMALL, &LARGE, &TOOLCHAIN].iter().any(|it| it.is_match(image));
                self.flaw(
                    Aspect::User,
                    is_known,
                    from,
                    "the final stage has no USER, so it runs as root".to_owned(),
                );
            }
            _ => {}
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        match instruction {
            Instruction::Run(run) => {
                let command = match &run.arguments {
                    Command::Shell(text) => joined(text.value),
                    Command::Exec(words) => {
                        words.value.iter().map(|it| format!("{} ", it.value)).collect()
                    }
                    _ => String::new(),
                };
                let script =
                    run.here_docs.iter().fold(command, |all, it| all + "\n" + &joined(&it.value));
                self.installs(&script, run.run.span.start);
            }
            Instruction::Env(env) => self.settings(&env.arguments.value, env.env.span.start),
            Instruction::Arg(arg) => self.settings(&arg.arguments.value, arg.arg.span.start),
            Instruction::Expose(expose)
                if expose.arguments.iter().any(|it| matches!(&*it.value, "22" | "22/tcp")) =>
            {
                self.flaw(
                    Aspect::Ssh,
                    true,
                    expose.expose.span.start,
                    "the image exposes port 22, for SSH".to_owned(),
                );
            }
            Instruction::Copy(copy) => self.copies(&copy.src, copy.copy.span.start),
            Instruction::Add(add) => self.copies(&add.src, add.add.span.start),
            _ => {}
        }
    }

    fn installs(&mut self, script: &str, at: usize) {
        for packages in INSTALLS.all(script).filter(|_| !REMOVES.is_match(script)) {
            for (aspect, pattern) in [(Aspect::BuildTools, &BUILD_TOOL), (Aspect::Ssh, &SSH)] {
                if let Some(hit) = pattern.first(packages.value()) {
                    self.flaw(
                        aspect,
                        true,
                        at,
                        format!("the final stage installs {}", hit.value()),
                    );
                }
            }
        }
    }

    fn settings(&mut self, text: &str, at: usize) {
        for hit in SETTING.all(text) {
            let (name, value) = (hit.group(1), hit.group(2));
            let is_named = is_credential_name(name)
                || name.ends_with("_KEY") && !is_public_setting(name, value);
            let is_passed_in = value.starts_with('$');
            if is_named && (is_passed_in || value.len() >= 6 && !is_placeholder(value)) {
                let place = Place { text: format!("{name}=***"), ..self.file.at(at) };
                let message = format!("the image keeps the value of {name}");
                self.flaws.push(Flaw { aspect: Aspect::Secrets, message, place, is_certain: true });
            }
        }
    }

    fn copies(&mut self, sources: &[Source], at: usize) {
        for source in sources {
            if let Source::Path(path) = source
                && KEY_FILE.is_match(&path.value)
            {
                self.flaw(
                    Aspect::Secrets,
                    true,
                    at,
                    format!("the image is given a copy of {}", quote(&path.value)),
                );
            }
        }
    }
}

/// With continued lines made one. Docker passes over comments and empty lines among them.
fn joined(script: &str) -> String {
    let lines = script.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ")
}

/// Fills in `$NAME`, `${NAME}` and `${NAME:-default}`, and leaves an unknown one as it is.
fn substituted(image: &str, defaults: &HashMap<&str, &str>) -> String {
    static VARIABLE: Pattern = Pattern::new(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)");
    VARIABLE.all(image).take(10).fold(image.to_owned(), |image, hit| {
        let value =
            defaults.get(hit.value()).copied().or(Some(hit.group(2))).filter(|it| !it.is_empty());
        value.map_or(image.clone(), |value| image.replacen(hit.group(0), value, 1))
    })
}
