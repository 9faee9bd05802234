//! The user's command line and target, in words that a report can show.

use std::path::Path;

use mcpassay_engine::{Invocation, shell_word};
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
    let word = |word: &str| redactor.mask_command(&shell_word(word));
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
    // Any of these may be a secret, so each value becomes a variable.
    let headers = args.headers.iter().filter_map(|line| line.split_once(':'));
    let env = crate::cli::target::variables(args).unwrap_or_default();
    let target = [
        flags("--config", &path(&args.config)),
        flags("--accepted", &path(&rules.accepted)),
        flags("--profile", args.profile.as_slice()),
        flags("--from", &path(&args.from)),
        flags("--server", args.server.as_slice()),
        flags(
            "--transport",
            &Vec::from_iter(args.transport.map(|transport| transport.to_string())),
        ),
        headers
            .map(|(name, value)| {
                format!("--header {}", redactor.header_word(name.trim(), value.trim()))
            })
            .collect(),
        env.iter()
            .map(|(name, value)| format!("--env {}", redactor.env_word(name, value)))
            .collect(),
        flags(
            "--timeout",
            &Vec::from_iter(
                args.timeout.map(|timeout| {
                    humantime::format_duration(timeout).to_string().replace(' ', "")
                }),
            ),
        ),
        flags("--ca-cert", &path(&args.ca_cert)),
        switch("--insecure", args.insecure),
        flags("--limit", &args.limits),
        Vec::from_iter(args.url.as_deref().map(word)),
        switch("--", !args.command.is_empty()),
        Vec::from_iter((!args.command.is_empty()).then(|| command_line(&args.command, redactor))),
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
            command_line([&launch.program].into_iter().chain(&launch.args), redactor)
        }
    }
}

/// It is masked as a whole, since a flag may be all that marks the next word as a secret.
fn command_line<'a>(words: impl IntoIterator<Item = &'a String>, redactor: &Redactor) -> String {
    let words: Vec<_> = words.into_iter().map(|word| shell_word(word)).collect();
    redactor.mask_command(&words.join(" "))
}
