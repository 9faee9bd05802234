//! `security --dry-run`.

use std::fmt::Write;

use mcpassay_gates::security::Planned;
use mcpassay_model::{GateId, RunRecord, text};
use mcpassay_report::Format;
use serde_json::json;

use crate::cli::args::ReportArgs;
use crate::cli::console::{self, Console};
use crate::cli::setup::Setup;
use crate::cli::{CommandError, ExitResult, exit};
use crate::commands::report;

pub async fn run(setup: Setup, reports: &ReportArgs, console: Console) -> ExitResult {
    if !matches!(reports.format, Format::Human | Format::Json) || !reports.outputs.is_empty() {
        return Err(CommandError::usage(
            "--dry-run tests nothing, so it has no report; it prints its list as --format human or json",
        ));
    }
    let redactor = setup.redactor.clone();
    let (planned, record) =
        setup.run(console, async |run| mcpassay_gates::security::dry_run(run).await).await?;
    let Some(planned) = planned.flatten() else {
        return report::publish(&record, reports, console);
    };
    if reports.format == Format::Json {
        let mut list = json!({"format": 1, "probes": planned, "not_tested": record.not_tested});
        redactor.mask_json(&mut list);
        console::print_json(&list)?;
    } else {
        console::print(&redactor.mask(&listing(&planned, &record)))?;
    }
    Ok(exit::PASSED)
}

fn listing(planned: &[Planned], record: &RunRecord) -> String {
    let mut page = String::new();
    let mut line = |line: &str| _ = writeln!(page, "{}", text::one_line(line));
    for group in planned.chunk_by(|a, b| (&a.subject, &a.argument) == (&b.subject, &b.argument)) {
        let argument = group[0].argument.as_ref().map(|name| format!(", in {name}"));
        line(&format!("{}{}", group[0].subject, argument.unwrap_or_default()));
        for Planned { rule, probe, value, .. } in group {
            let value = value.as_ref().map(|value| format!(": {value}")).unwrap_or_default();
            line(&format!("  {rule:28} {probe}{value}"));
        }
        line("");
    }
    for left in record.not_tested.iter().filter(|it| it.gate == GateId::SECURITY) {
        line(&format!("Not tested: {}: {}", left.subject, left.reason));
    }
    line(&format!("Dry run: {} listed, and none sent.", text::count(planned.len(), "probe")));
    line(
        "A valid request goes first. If a probe finds something, similar probes may follow to confirm it.",
    );
    page
}
