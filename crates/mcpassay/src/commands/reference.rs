//! `rules`, `explain` and `completions`.

use std::path::Path;

use clap::CommandFactory;
use mcpassay_config::OverwritePolicy;
use mcpassay_model::text;
use mcpassay_report::terminal;

use crate::cli::args::{Cli, DataFormat};
use crate::cli::console::{self, Console};
use crate::cli::{CommandError, ExitResult, exit};
use crate::rule_set;

pub fn rules(format: DataFormat, console: Console) -> ExitResult {
    let rules: Vec<_> = mcpassay_gates::rules().iter().map(|rule| rule.describe()).collect();
    match format {
        DataFormat::Human => console::print(&terminal::rules(&rules, console.stdout_style()))?,
        DataFormat::Json => console::print_json(&rules)?,
    }
    Ok(exit::PASSED)
}

pub fn save_rules(path: &Path, overwrite: OverwritePolicy) -> ExitResult {
    overwrite.earlier(path, rule_set::read)?;
    mcpassay_config::write_atomically(path, rule_set::render().as_bytes())
        .map_err(CommandError::local)?;
    if path == Path::new("-") {
        return Ok(exit::PASSED);
    }
    console::tell(&format!(
        "Saved {} to {}. Name that file under `rule_set` in mcpassay.yaml to pin them.\n",
        text::count(mcpassay_gates::rules().len(), "rule"),
        path.display()
    ));
    Ok(exit::PASSED)
}

pub fn explain(id: &str, format: DataFormat, console: Console) -> ExitResult {
    let rules = mcpassay_gates::rules();
    let rule = rules
        .iter()
        .find(|rule| rule.id == id)
        .or_else(|| rules.iter().find(|rule| rule.requirements.contains(&id)));
    let rule = rule.ok_or_else(|| {
        let near = text::nearest(id, rules.iter().map(|rule| rule.id));
        let advice = near.map_or_else(
            || "`mcpassay rules` lists them".to_owned(),
            |near| format!("did you mean {near}?"),
        );
        CommandError::usage(format!("there is no rule named {}; {advice}", text::quote(id)))
    })?;
    match format {
        DataFormat::Human => {
            console::print(&terminal::explanation(&rule.describe(), console.stdout_style()))?
        }
        DataFormat::Json => console::print_json(&rule.describe())?,
    }
    Ok(exit::PASSED)
}

pub fn completions(shell: clap_complete::Shell) -> ExitResult {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "mcpassay", &mut script);
    console::print(&String::from_utf8_lossy(&script))?;
    Ok(exit::PASSED)
}
