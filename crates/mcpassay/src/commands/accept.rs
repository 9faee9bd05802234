//! `accept`.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use clap::Args;
use mcpassay_config::OverwritePolicy;
use mcpassay_model::accepted::{Entry, stale};
use mcpassay_model::{Outcome, RunRecord, fingerprint, text};
use mcpassay_report::terminal;

use super::{check, report};
use crate::accepted::{self, AcceptedFile};
use crate::cli::args::{RuleArgs, TargetArgs, ToolArgs};
use crate::cli::console::{self, Console};
use crate::cli::lint::LintArgs;
use crate::cli::{CommandError, ExitResult, exit, setup};

#[derive(Args)]
#[command(next_help_heading = "Accepting")]
pub struct AcceptArgs {
    /// The file to write [default: the project's `accepted`, or mcpassay-accepted.yaml]
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// Change a file that exists: add new findings, remove stale ones, and keep the rest as it is
    #[arg(long)]
    update: bool,

    /// Replace the file that is there, whatever it holds
    #[arg(long, conflicts_with = "update")]
    force: bool,

    /// Why the new findings are accepted
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// The last day on which they are, such as 2027-01-31
    #[arg(long, value_name = "DAY", value_parser = accepted::day)]
    expires: Option<String>,

    /// Take the findings of a saved run record, rather than running `check`
    #[arg(long, value_name = "RUN.json", conflicts_with_all = ["url", "command", "server", "from"])]
    run: Option<PathBuf>,

    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    tools: ToolArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    lint: LintArgs,
}

pub async fn run(args: &AcceptArgs, console: Console) -> ExitResult {
    if args.expires.as_ref().is_some_and(|day| *day < accepted::today()) {
        return Err(CommandError::usage("--expires names a day that has passed"));
    }
    let project = setup::project(&args.target)?;
    let path = args
        .save
        .clone()
        .or(args.rules.accepted.clone())
        .unwrap_or_else(|| accepted::usual_path(project.as_ref()));
    if path == Path::new(setup::NO_FILE) || path == Path::new("-") {
        return Err(CommandError::usage("accept needs a file to write; name one with --save FILE"));
    }
    let overwrite = OverwritePolicy { update: args.update, force: args.force };
    // So that a file that may not be changed is found before the run.
    overwrite.earlier(&path, AcceptedFile::read)?;
    let record = match &args.run {
        Some(saved) => report::read(saved)?,
        None => {
            let rules = RuleArgs { accepted: Some(setup::NO_FILE.into()), ..args.rules.clone() };
            let mut setup =
                check::set_up(project.as_ref(), &args.target, &args.tools, &rules, &args.lint)?;
            setup.plan.lists_all_findings = true;
            setup.run(console, async |run| run.gates().await).await?.1
        }
    };
    let has_stopped = record.error.is_some() || record.outcome == Outcome::Error;
    if record.interrupted || has_stopped && !record.incomplete {
        record
            .error
            .iter()
            .for_each(|it| console::tell(&terminal::run_error(it, console.stderr_style())));
        console::warn("the run did not get to its end, so nothing was accepted");
        return Ok(if record.interrupted { record.exit_code() } else { exit::COULD_NOT_TEST });
    }

    // Another run may have changed the file meanwhile. The lock is on the folder, since the file is replaced.
    let folder = std::path::absolute(&path).ok().and_then(|path| File::open(path.parent()?).ok());
    let _lock = folder.filter(|folder| folder.lock().is_ok());
    let file = overwrite.earlier(&path, AcceptedFile::read)?;
    let file = file.unwrap_or_else(|| AcceptedFile::empty(&path));
    let stale: HashSet<_> =
        stale(file.entries(), &record).iter().map(|it| it.fingerprint.as_str()).collect();
    let added = new_entries(&file, &record, args);
    mcpassay_config::write_atomically(&path, file.changed(&stale, &added)?.as_bytes())
        .map_err(CommandError::local)?;
    let gone = file.entries().filter(|it| stale.contains(it.fingerprint.as_str()));
    let listed = added.iter().map(|(it, _)| (it.severity.as_str(), it));
    for (word, entry) in listed.chain(gone.map(|it| ("gone", it))).take(if console.verbose {
        usize::MAX
    } else {
        20
    }) {
        let (rule, subject) = (text::one_line(&entry.rule), text::one_line(&entry.subject));
        console::print(&format!("  {word:7} {rule}  {subject}\n"))?;
    }
    let is_known = |entry: &Entry| file.entries().any(|it| it.fingerprint == entry.fingerprint);
    let renewed = added.iter().filter(|(entry, _)| is_known(entry)).count();
    let renewal = if renewed == 0 { String::new() } else { format!(", renewed {renewed}") };
    let dropped = if stale.is_empty() {
        String::new()
    } else {
        format!(", and removed {} that are gone", stale.len())
    };
    console::print(&format!(
        "Accepted {} in {}{renewal}{dropped}.\n",
        text::count(added.len() - renewed, "new finding"),
        path.display()
    ))?;
    let today = accepted::today();
    let is_overdue =
        |it: &&Entry| it.has_expired_by(&today) && !stale.contains(it.fingerprint.as_str());
    if let overdue @ 1.. =
        file.entries().filter(is_overdue).filter(|_| args.expires.is_none()).count()
    {
        console::warn(&format!(
            "{} expired, and will count until given a later day with --expires",
            text::count(overdue, "finding")
        ));
    }
    Ok(exit::PASSED)
}

/// Each with its finding's message. One may take the place of an entry that no longer holds.
fn new_entries(file: &AcceptedFile, record: &RunRecord, args: &AcceptArgs) -> Vec<(Entry, String)> {
    let known: HashMap<_, _> = file.entries().map(|entry| (&entry.fingerprint, entry)).collect();
    let today = accepted::today();
    let mut added = Vec::new();
    for finding in &record.findings {
        let earlier = known.get(&finding.fingerprint);
        let is_renewed =
            args.expires.is_some() && earlier.is_some_and(|it| it.has_expired_by(&today));
        // The finding that counts all the others would also cover any that came later.
        let is_surplus = finding.fingerprint == fingerprint(&finding.rule, "server", "surplus");
        if is_surplus || earlier.is_some_and(|entry| entry.covers(finding)) && !is_renewed {
            continue;
        }
        let entry = Entry {
            fingerprint: finding.fingerprint.clone(),
            rule: finding.rule.clone(),
            subject: finding.subject.clone(),
            server: record.server.name.clone().filter(|name| !name.is_empty()),
            severity: finding.severity,
            reason: args
                .reason
                .clone()
                .filter(|it| !it.is_empty())
                .or_else(|| earlier?.reason.clone()),
            expires: args.expires.clone().or_else(|| earlier?.expires.clone()),
        };
        added.push((entry, finding.message.clone()));
    }
    added
}
