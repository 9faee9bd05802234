//! Which rules are checked, which findings count, and which tools may be called.

use std::collections::BTreeMap;
use std::path::Path;

use mcpassay_engine::{Accepted, CallPlanner, DenyList, Globs, Selection};
use mcpassay_model::{GateId, Severity, text};

use crate::accepted::AcceptedFile;
use crate::cli::args::{RuleArgs, ToolArgs};
use crate::cli::{CommandError, console};
use crate::project::{Project, ServerEntry};

/// What `--accepted` takes for no file at all.
pub const NO_FILE: &str = "none";

pub(super) fn accepted(
    args: &RuleArgs,
    gates: &[GateId],
    project: Option<&Project>,
) -> Result<Option<Accepted>, CommandError> {
    let usual = || {
        // A tree that is audited may be a stranger's, and must not excuse itself.
        let is_trusted = project.is_some() || gates != [GateId::AUDIT];
        Some(crate::accepted::usual_path(project)).filter(|path| is_trusted && path.exists())
    };
    let path = args.accepted.clone().or_else(usual).filter(|path| path != Path::new(NO_FILE));
    Ok(path.map(|path| AcceptedFile::read(&path)).transpose()?.map(|file| file.for_today()))
}

fn pinned_rules(
    project: Option<&Project>,
) -> Result<Option<BTreeMap<String, Severity>>, CommandError> {
    let Some(path) = project.and_then(|project| project.rule_set.as_ref()) else { return Ok(None) };
    let pinned = crate::rule_set::read(path)?;
    if let newer @ 1.. =
        mcpassay_gates::rules().iter().filter(|rule| !pinned.contains_key(rule.id)).count()
    {
        let (newer, path) = (text::count(newer, "newer rule"), path.display());
        console::warn(&format!(
            "the pinned rule set leaves out {newer}; `mcpassay rules --save {path} --update` takes them in"
        ));
    }
    Ok(Some(pinned))
}

pub fn selection(args: &RuleArgs, project: Option<&Project>) -> Result<Selection, CommandError> {
    let rules = mcpassay_gates::rules();
    for (flag, pattern) in args
        .only
        .iter()
        .map(|glob| ("--only", glob))
        .chain(args.skip.iter().map(|glob| ("--skip", glob)))
    {
        let glob = Globs::new([pattern]).map_err(CommandError::usage)?;
        if mcpassay_gates::GATES.iter().all(|gate| gate.id.as_str() != pattern)
            && !rules.iter().any(|rule| glob.matches(rule.id))
        {
            let near = text::nearest(pattern, rules.iter().map(|rule| rule.id));
            let advice = near.map_or_else(
                || "`mcpassay rules` lists them".to_owned(),
                |near| format!("did you mean {near}?"),
            );
            return Err(CommandError::usage(format!(
                "{flag} {} matches no rule; {advice}",
                text::quote(pattern)
            )));
        }
    }
    // A rule's own id beats a glob, and a longer glob a shorter one.
    let mut settings: Vec<_> = project.into_iter().flat_map(|project| &project.rules).collect();
    settings
        .sort_by_key(|(pattern, _)| (rules.iter().any(|rule| rule.id == *pattern), pattern.len()));
    let severities =
        settings.into_iter().map(|(pattern, severity)| Ok((Globs::new([pattern])?, *severity)));
    let profile = project.map(|project| project.profile.clone()).unwrap_or_default();
    let only = if args.only.is_empty() { &profile.only } else { &args.only };
    let gates = |words: &[String]| words.iter().filter_map(|word| word.parse().ok()).collect();
    Ok(Selection {
        only_gates: gates(only),
        skip_gates: gates(&args.skip),
        only: (!only.is_empty())
            .then(|| Globs::new(only))
            .transpose()
            .map_err(CommandError::usage)?,
        skip: Globs::new(args.skip.iter().chain(&profile.skip)).map_err(CommandError::usage)?,
        pinned: pinned_rules(project)?,
        severities: severities.collect::<Result<_, String>>().map_err(CommandError::usage)?,
    })
}

pub fn call_planner(
    args: &ToolArgs,
    entry: &ServerEntry,
    project: Option<&Project>,
) -> Result<CallPlanner, CommandError> {
    let permissive = project.filter(|project| !project.profile.harmless);
    let allowed = args
        .allow_tool
        .iter()
        .chain(permissive.into_iter().flat_map(|project| &project.allow_tools));
    let denied = args.deny_tool.iter().chain(project.into_iter().flat_map(|it| &it.deny_tools));
    let is_name = |pattern: &&String| !pattern.contains(['*', '?', '[', '{', '\\']);
    let fixtures = project.into_iter().flat_map(|project| project.fixtures.calls.values());
    let mut policy = CallPlanner::default();
    policy.allowed_names = allowed.clone().filter(is_name).cloned().collect();
    policy.allow = Globs::new(allowed).map_err(CommandError::usage)?;
    policy.deny = DenyList::new(denied.chain(&entry.deny_patterns), &entry.denied_tools)
        .map_err(CommandError::usage)?;
    policy.enabled.clone_from(&entry.enabled_tools);
    policy.examples = project.map(|project| project.tool_examples.clone()).unwrap_or_default();
    policy.no_calls = args.no_calls;
    policy.fixtures = fixtures.flatten().cloned().collect();
    Ok(policy)
}
