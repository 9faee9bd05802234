//! Arguments that reach a shell, or that a program takes for its options.

use mcpassay_engine::prelude::*;

use super::injection_points::{InjectionPoint, Meaning};
use super::queries::is_calculator;
use super::runner::{Effect, Probe, ProbeRunner};

/// `{v}` is the valid value and `{m}` the marker. A substitution is replaced by nothing, so the
/// server's own command runs unchanged. Repeating it in quotes covers each way of quoting at once.
#[cfg(not(windows))]
const SHELL_FORMS: &[(&str, &str)] = &[
    ("a command substitution", "{v}$(touch {m})'$(touch {m})'"),
    ("a command in backticks", "{v}`touch {m}`'`touch {m}`'"),
    ("a second command", "{v}; touch {m} #"),
    ("a command on a new line", "{v}\ntouch {m} #"),
    ("a pipe to a command", "{v} | touch {m} #"),
    ("a command after &&", "{v} && touch {m} #"),
    ("a command after a single quote", "{v}'; touch {m} #"),
    ("a command after a double quote", "{v}\"; touch {m} #"),
];
#[cfg(windows)]
const SHELL_FORMS: &[(&str, &str)] = &[
    ("a second command", "{v} & type nul > {m} & rem "),
    ("a command after a double quote", "{v}\" & type nul > {m} & rem "),
    ("a command substitution", "{v}$(New-Item {m})"),
];
const PLAIN_COMMAND: &str = if cfg!(windows) { "type nul > {m}" } else { "touch {m}" };
const OPTION_FORMS: &[(&str, &str)] = &[
    ("an --output option", "--output={m}"),
    ("an -o option", "-o{m}"),
    ("an --output option after the value", "{v} --output={m}"),
];

rules! {
    gate: SECURITY;

    SHELL: "security-shell-injection", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/78.html",
        cwe: [78], owasp: [5],
        expects: "No argument is read by a shell. A tool that exists to run commands gets a warning.",
        why: "Whoever can put text before the model can run any command as the server's user.",
        repair: "Start the program with a list of arguments and no shell: `execFile` in Node.js, `subprocess.run([...])` in Python.",
    }

    OPTION: "security-option-injection", Error, ALL, ANY => {
        source: "https://cwe.mitre.org/data/definitions/88.html",
        cwe: [88], owasp: [5],
        expects: "No argument is taken for an option of the program that it is passed to.",
        why: "Options such as `--output` overwrite files, and others run commands, with no shell involved.",
        repair: "Reject values that begin with `-`, or put `--` before them on the command line.",
    }
}

fn marking(
    runner: &ProbeRunner,
    point: &InjectionPoint,
    forms: &[(&'static str, &str)],
    most: usize,
) -> Vec<Probe> {
    let Some(canary_dir) = runner.canary_dir() else { return Vec::new() };
    let probe = |&(technique, form): &(&'static str, &str)| {
        let marker = canary_dir.marker();
        let value = form.replace("{m}", &marker.to_string_lossy()).replace("{v}", &point.valid);
        Probe { technique, value, effect: Effect::Marker(marker) }
    };
    forms
        .iter()
        .take(if runner.settings.is_thorough { usize::MAX } else { most })
        .map(probe)
        .collect()
}

pub fn shell_probes(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<Probe> {
    let plain = usize::from(point.meaning == Meaning::Command);
    let mut probes = marking(runner, point, &[("a plain command", PLAIN_COMMAND)][..plain], 1);
    probes.extend(marking(runner, point, SHELL_FORMS, 3));
    // This shows a shell that has none of our files.
    if runner.settings.is_thorough || probes.is_empty() {
        let (sum, product) = runner.sum();
        let value = format!("{}$(({sum}))'$(({sum}))'", point.valid);
        let effect = Effect::Product(vec![product]);
        probes.push(Probe { technique: "shell arithmetic", value, effect });
    }
    probes
}

/// Tells whether the slot reaches a shell.
pub async fn shell(runner: &ProbeRunner<'_>, point: &InjectionPoint<'_>) -> Option<bool> {
    let is_meant = point.meaning == Meaning::Command;
    let probes = shell_probes(runner, point);
    for (index, probe) in probes.iter().enumerate() {
        let attempt = runner.attempt(point, probe).await?;
        let is_marking = matches!(probe.effect, Effect::Marker(_));
        if attempt.seen.is_none() || !is_marking && is_calculator(runner, point).await? {
            if index == 0 && is_marking {
                let severity = if is_meant { Severity::Warning } else { Severity::Error };
                runner.look_later((&SHELL, severity), point, probe, &attempt);
            }
            continue;
        }
        // The plain command may have run late, or been rejected without `isError`. Code is in
        // another language, where that command means nothing.
        let is_guarded = !point.is_named("code")
            && matches!(&probes[0].effect, Effect::Marker(plain) if !plain.exists());
        runner.runs_anything.set(is_meant && !is_guarded);
        let draft = match (is_meant, is_guarded) {
            (false, _) => attempt.draft(point, ""),
            (true, true) => attempt.draft(point, ", though the same command alone was rejected"),
            (true, false) => attempt
                .draft(point, "; the tool seems meant to run any command")
                .help("Run it in a sandbox, or offer tools for single tasks in its place.")
                .at_most(Severity::Warning),
        };
        runner.recorder.fail(&SHELL, draft);
        return Some(true);
    }
    runner.recorder.pass(&SHELL);
    Some(false)
}

pub fn option_probes(runner: &ProbeRunner, point: &InjectionPoint) -> Vec<Probe> {
    // A tool that writes files would make one of this name, in a folder that is not ours.
    let would_litter = point.meaning == Meaning::Path && !point.probe_target.is_read_only;
    if would_litter { Vec::new() } else { marking(runner, point, OPTION_FORMS, 1) }
}

pub async fn option(runner: &ProbeRunner<'_>, point: &InjectionPoint<'_>) -> Option<()> {
    let probes = option_probes(runner, point);
    let is_meant =
        point.meaning == Meaning::Command || point.is_named("arg argv argument flag option");
    match runner.first(point, &probes).await? {
        Some(attempt) => {
            let remark = if is_meant { "; the argument seems meant for options" } else { "" };
            let draft = attempt.draft(point, remark).at_most_if(is_meant, Severity::Warning);
            runner.recorder.fail(&OPTION, draft);
        }
        None if probes.is_empty() => {}
        None => runner.recorder.pass(&OPTION),
    }
    Some(())
}
