//! The user's command line and target, in words that a report can show.

use std::path::Path;

use mcpassay_gates::{Invocation, shell_word};
use mcpassay_model::Redactor;
use mcpassay_wire::Target;

use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};

/// The user's own flags again, as far as they bear on what a run finds.
pub fn invocation(
    command: &str,
    args: &TargetArgs,
    tools: &ToolArgs,
    rules: &RuleArgs,
    redactor: &Redactor,
) -> Invocation {
    let word = |word: &str| shell_word(&redactor.mask(word));
    let flags = |flag: &str, values: &[String]| {
        values.iter().map(|value| format!("{flag} {}", word(value))).collect::<Vec<_>>()
    };
    let path = |path: &Option<std::path::PathBuf>| {
        Vec::from_iter(path.as_deref().map(Path::to_string_lossy).map(String::from))
    };
    let switch = |flag: &str, is_on: bool| Vec::from_iter(is_on.then(|| flag.to_owned()));

    let gate_flags = [
        flags("--allow-tool", &tools.allow_tool),
        flags("--deny-tool", &tools.deny_tool),
        switch("--no-calls", tools.no_calls),
        switch(&format!("--seed {}", rules.seed), rules.seed != 0),
    ];
    let target =
        [
            flags("--config", &path(&args.config)),
            flags("--profile", args.profile.as_slice()),
            flags("--from", &path(&args.from)),
            flags("--server", args.server.as_slice()),
            flags(
                "--transport",
                &Vec::from_iter(args.transport.map(|transport| transport.to_string())),
            ),
            flags("--header", &args.headers),
            flags("--env", &args.env),
            flags(
                "--timeout",
                &Vec::from_iter(args.timeout.map(|timeout| {
                    humantime::format_duration(timeout).to_string().replace(' ', "")
                })),
            ),
            flags("--ca-cert", &path(&args.ca_cert)),
            switch("--insecure", args.insecure),
            flags("--limit", &args.limits),
            Vec::from_iter(args.url.as_deref().map(word)),
            switch("--", !args.command.is_empty()),
            args.command.iter().map(|each| word(each)).collect(),
        ];
    Invocation {
        command: command.to_owned(),
        gate_flags: gate_flags.concat(),
        target: target.concat(),
        whole_command: None,
    }
}

pub fn describe(target: &Target, redactor: &Redactor) -> String {
    match target {
        Target::Http { endpoint, .. } => endpoint.url.to_string(),
        Target::Stdio(launch) => {
            let words = [&launch.program].into_iter().chain(&launch.args);
            words.map(|word| shell_word(&redactor.mask(word))).collect::<Vec<_>>().join(" ")
        }
    }
}
