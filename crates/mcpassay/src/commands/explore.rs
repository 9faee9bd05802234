//! `list` and `call`. Their data goes to standard output, and any findings to standard error.

use std::collections::HashMap;

use mcpassay_engine::shell_word;
use mcpassay_model::{Outcome, Redactor, RunRecord, Severity, text};
use mcpassay_report::{Style, terminal};
use mcpassay_wire::Exchange;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::latency::calls::{parse_arguments, teach_secrets};
use super::report;
use crate::cli::args::{CallArgs, DataArgs, DataFormat, ListArgs, RuleArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::setup::{self, Setup};
use crate::cli::{CommandError, ExitResult, exit};

pub async fn list(args: &ListArgs, console: Console) -> ExitResult {
    report::check_paths(&args.data.outputs)?;
    let project = setup::project(&args.target)?;
    let setup = Setup::new(
        "smoke",
        &[],
        project.as_ref(),
        &args.target,
        &ToolArgs::default(),
        &RuleArgs::default(),
    )?;
    let redactor = setup.redactor.clone();
    let (listed, record) = setup.run(console, async |run| run.surface().await).await?;
    let Some((mut surface, true)) = listed.flatten().filter(|_| record.error.is_none()) else {
        // Part of a surface must not be mistaken for all of it.
        tell_findings(&record, console);
        return Ok(if record.outcome == Outcome::Pass { exit::FAILED } else { record.exit_code() });
    };
    surface.mask(&redactor);
    publish(&args.data, console, |format, style| match format {
        DataFormat::Human => terminal::surface(&surface, style),
        DataFormat::Json => text::pretty_json(&json!(surface)),
    })?;
    if tell_leaks(&record, console) {
        return Ok(exit::FAILED);
    }
    if let errors @ 1.. = record.count(Severity::Error) {
        console::warn(&format!(
            "the server's replies have {}; `mcpassay check` shows them",
            text::count(errors, "error")
        ));
    }
    Ok(exit::PASSED)
}

pub async fn call(args: &CallArgs, console: Console) -> ExitResult {
    parse_arguments(&args.tool, &args.args)?;
    let command = format!(
        "call {} --args {}",
        shell_word(&args.tool),
        shell_word(&text::printable_json(&args.args.replace(['\n', '\r'], " ")))
    );
    report::check_paths(&args.data.outputs)?;
    let project = setup::project(&args.target)?;
    let mut setup =
        Setup::new(&command, &[], project.as_ref(), &args.target, &args.tools, &args.rules)?;
    setup.calls_come_from_command_line();
    if let Some(skip_reason) = setup.plan.calls.denial(&args.tool) {
        return Err(CommandError::usage(format!(
            "tool {} was not called: {}. {}",
            args.tool, skip_reason.reason, skip_reason.help
        )));
    }
    let (redactor, launch) = (setup.redactor.clone(), setup.target.launch().cloned());
    teach_secrets(&redactor, [&args.args]);
    let (called, record) =
        setup.run(console, async |run| run.call(&args.tool, &args.args).await).await?;
    let Some((exchange, names)) = called.flatten() else {
        tell_findings(&record, console);
        return Ok(record.exit_code());
    };

    if exchange.result().is_none() {
        let outcome = redactor.mask(&format!("the server {}", exchange.outcome())).into_owned();
        console::complain("error", anstyle::AnsiColor::Red, &text::one_line(&outcome));
    }
    publish(&args.data, console, |format, style| reply(&exchange, format, &redactor, style))?;
    if !names.contains(&args.tool) {
        let near = text::nearest(&args.tool, names.iter().map(String::as_str))
            .map(|near| format!("; did you mean {}?", text::quote(near)));
        console::warn(&redactor.mask(&format!(
            "the server lists no tool named {}{}",
            text::quote(&args.tool),
            near.unwrap_or_default()
        )));
    }
    tell_findings(&record, console);
    if let Some((launch, reply)) = launch.zip(exchange.message()).filter(|_| !exchange.has_worked())
    {
        launch
            .withheld_help(&String::from_utf8_lossy(&reply.raw))
            .iter()
            .for_each(|it| console::warn(it));
    }
    let is_unfinished = exchange.needs_input();
    if is_unfinished {
        console::warn("the tool asks for input that mcpassay cannot give");
    }
    Ok(match exchange.status() {
        Some(401..=403 | 429) => exit::COULD_NOT_TEST,
        _ if record.outcome == Outcome::Fail => exit::FAILED,
        _ if is_unfinished => exit::COULD_NOT_TEST,
        _ if exchange.has_worked() => exit::PASSED,
        _ => exit::FAILED,
    })
}

fn publish(
    args: &DataArgs,
    console: Console,
    render: impl Fn(DataFormat, Style) -> String,
) -> Result<(), CommandError> {
    console::print(&render(args.format, console.stdout_style()))?;
    args.outputs.iter().try_for_each(|(format, path)| {
        mcpassay_config::write_atomically(path, render(*format, console.file_style()).as_bytes())
            .map_err(CommandError::local)
    })
}

fn reply(exchange: &Exchange, format: DataFormat, redactor: &Redactor, style: Style) -> String {
    let masked = |value: &Value| {
        let mut value = value.clone();
        redactor.mask_json(&mut value);
        value
    };
    let is_whole = exchange.message().is_some_and(|message| message.parsed.cut.is_none());
    match (exchange.result(), format) {
        (Some(result), DataFormat::Human) if is_whole => {
            terminal::tool_result(&masked(result), style)
        }
        // Masking the bytes could turn a number into something that is not JSON.
        (Some(result), _) if is_whole && masked(result) != *result => {
            text::printable_json(&format!("{}\n", masked(result))).into_owned()
        }
        // The server's own bytes, so that every number keeps its spelling and nothing is left out.
        (Some(result), _) => {
            let members = exchange.message().and_then(|message| {
                serde_json::from_slice::<HashMap<String, &RawValue>>(&message.raw).ok()
            });
            let json = members
                .and_then(|members| Some(members.get("result")?.get().replace(['\r', '\n'], " ")));
            text::printable_json(
                &redactor.mask(&(json.unwrap_or_else(|| result.to_string()) + "\n")),
            )
            .to_string()
        }
        (None, DataFormat::Json) => exchange
            .error()
            .map(|error| text::pretty_json(&json!({"error": masked(error)})))
            .unwrap_or_default(),
        (None, DataFormat::Human) => String::new(),
    }
}

/// For a command that reports no other finding: shows the secrets that the server gave away, and
/// tells whether that fails the run.
pub fn tell_leaks(record: &RunRecord, console: Console) -> bool {
    let leaks = record.findings.iter().filter(|finding| finding.rule == "security-secret-leak");
    let leaks: Vec<_> = leaks.cloned().collect();
    console::tell(&terminal::findings(&leaks, console.stderr_style()));
    leaks.iter().any(|leak| record.fail_on.is_reached_by(leak.severity))
}

fn tell_findings(record: &RunRecord, console: Console) {
    let style = console.stderr_style();
    let is_shown = |severity| {
        console.verbose || severity > Severity::Note || record.fail_on.is_reached_by(severity)
    };
    let findings: Vec<_> =
        record.findings.iter().filter(|finding| is_shown(finding.severity)).cloned().collect();
    console::tell(&terminal::findings(&findings, style));
    if let Some(run_error) = &record.error {
        console::tell(&terminal::run_error(run_error, style));
    }
}
