//! The gate's settings, from the project's `load` section and the flags that beat it.

use mcpassay_config::{FileError, Node, Variables};
use mcpassay_gates::load::section::{LoadSection, StageEntry};
use mcpassay_gates::load::{LoadGate, Operation, Pace, Stage, check_thresholds};

use super::args::LoadOptions;
use super::mix::Reader;
use crate::cli::CommandError;

/// `asked` is the workload that the flags name, if they name one.
pub fn settings(
    reader: &mut Reader,
    asked: Option<Operation>,
    options: &LoadOptions,
) -> Result<LoadGate, CommandError> {
    let section = reader.project.map(|project| project.section::<LoadSection>());
    let mut settings =
        section.map(|it| read(reader, it, asked.is_none())).transpose()?.unwrap_or_default();
    if let Some(operation) = asked {
        settings.operations = vec![operation];
        // The project's thresholds on its other operations have nothing to check.
        let operations = &settings.operations;
        settings
            .thresholds
            .retain(|it| check_thresholds(std::slice::from_ref(it), operations).is_ok());
    }
    if options.find_capacity {
        (settings.rate, settings.duration) = (None, None);
    }
    let is_overruled = options.find_capacity
        || options.rate.is_some()
        || options.connections.is_some() && !settings.has_rate();
    if options.duration.is_some() && !is_overruled && !settings.stages.is_empty() {
        return Err(CommandError::usage(
            "the project's load has stages, which set its length; give --rate or --connections with --duration",
        ));
    } else if is_overruled {
        settings.stages.clear();
    }
    if !options.thresholds.is_empty() {
        settings.thresholds = options.thresholds.clone();
    }
    let mut settings = LoadGate {
        connections: options.connections.or(settings.connections),
        rate: options.rate.or(settings.rate),
        duration: options.duration.or(settings.duration),
        warm_up: options.warm_up.unwrap_or(settings.warm_up),
        think_time: options.think_time.or(settings.think_time),
        processes: options.processes.or(settings.processes),
        threads: options.threads,
        churn: options.churn.or(settings.churn),
        session_length: options.session_length.map(|it| it as u32).or(settings.session_length),
        finds_capacity: options.find_capacity,
        ..settings
    };
    if options.think_time.is_some() && settings.has_rate() {
        return Err(CommandError::usage("--think-time has no use at the project's fixed rate"));
    } else if options.session_length.is_some() && settings.churn.is_none() {
        return Err(CommandError::usage("--session-length needs --churn close, abandon or both"));
    }
    settings.think_time =
        settings.think_time.filter(|(_, most)| !most.is_zero() && !settings.has_rate());
    Ok(settings)
}

fn read(
    reader: &mut Reader,
    section: &LoadSection,
    wants_mix: bool,
) -> Result<LoadGate, FileError> {
    let vars = &mut reader.vars;
    let mut settings = LoadGate {
        connections: vars.resolve(&section.connections)?,
        rate: vars.resolve(&section.rate)?,
        duration: vars.resolve(&section.duration)?,
        warm_up: vars.resolve(&section.warm_up)?.unwrap_or_default(),
        think_time: vars.resolve(&section.think_time)?,
        processes: vars.resolve(&section.processes)?,
        churn: vars.resolve(&section.churn)?,
        session_length: vars.resolve(&section.session_length)?.map(|it| it as u32),
        ..LoadGate::default()
    };
    let mut is_by_rate = settings.rate.map(|_| true);
    for (node, entry) in section.stages.iter().flat_map(|(_, stages)| stages) {
        let stage = stage(node, entry, vars)?;
        let is_rate = matches!(stage.pace, Pace::Rate(_));
        if *is_by_rate.get_or_insert(is_rate) != is_rate {
            return Err(node
                .error("a load is paced by a rate or by its connections throughout")
                .help("give every stage a rate, or give none and leave out load.rate"));
        }
        settings.stages.push(stage);
    }
    let clash = |node: Option<&Node>, is_wrong: bool, message: &str| match node {
        Some(node) if is_wrong => Err(node.error(message)),
        _ => Ok(()),
    };
    let LoadSection { duration, think_time, session_length, stages, .. } = section;
    let (stages, has_stages) = (stages.as_ref().map(|(node, _)| node), !settings.stages.is_empty());
    clash(duration.as_deref(), has_stages, "the stages set the duration, so leave it out")?;
    clash(think_time.as_deref(), settings.has_rate(), "think_time has no use at a fixed rate")?;
    clash(session_length.as_deref(), settings.churn.is_none(), "session_length needs churn")?;
    clash(stages, settings.most_connections() == 0, "no stage has any connection")?;
    if wants_mix {
        settings.operations = reader.mix(&section.mix)?;
    }
    for (node, threshold) in reader.vars.resolve(&section.thresholds)?.unwrap_or_default() {
        if !settings.operations.is_empty() {
            check_thresholds(std::slice::from_ref(&threshold), &settings.operations)
                .map_err(|it| node.error_showing(it))?;
        }
        settings.thresholds.push(threshold);
    }
    Ok(settings)
}

fn stage(node: &Node, entry: &StageEntry, vars: &mut Variables) -> Result<Stage, FileError> {
    let (connections, rate) = (vars.resolve(&entry.connections)?, vars.resolve(&entry.rate)?);
    match (vars.resolve(&entry.duration)?, connections, rate) {
        (Some(duration), Some(connections), None) => {
            Ok(Stage { duration, pace: Pace::Connections(connections) })
        }
        (Some(duration), None, Some(rate)) => Ok(Stage { duration, pace: Pace::Rate(rate) }),
        _ => Err(node
            .error("a stage needs a duration, and either connections or a rate")
            .help("an example is { duration: 30s, rate: 200 }")),
    }
}
