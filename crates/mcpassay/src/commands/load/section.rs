//! The gate's settings, from the project's `load` section and the flags that beat it.

use mcpassay_gates::load::{Operation, Pace, Settings, Stage, Threshold, check_thresholds};

use super::args::{self, LONGEST_SESSION, MOST_CONNECTIONS, MOST_PROCESSES, Wishes, whole};
use super::mix::Reader;
use crate::cli::Problem;
use crate::cli::args::duration;
use crate::files::{Fields, FileError, Node};

/// `asked` is the workload that the flags name, if they name one.
pub fn settings(
    reader: &mut Reader,
    asked: Option<Operation>,
    wishes: &Wishes,
) -> Result<Settings, Problem> {
    let section = reader.project.and_then(|project| project.load.fields.as_ref());
    let mut settings =
        section.map(|it| read(reader, it, asked.is_none())).transpose()?.unwrap_or_default();
    if let Some(operation) = asked {
        settings.operations = vec![operation];
        // The project's thresholds on its other operations have nothing to judge.
        let operations = &settings.operations;
        settings
            .thresholds
            .retain(|it| check_thresholds(std::slice::from_ref(it), operations).is_ok());
    }
    if wishes.find_capacity {
        (settings.rate, settings.duration) = (None, None);
    }
    let is_overruled = wishes.find_capacity
        || wishes.rate.is_some()
        || wishes.connections.is_some() && !settings.has_rate();
    if wishes.duration.is_some() && !is_overruled && !settings.stages.is_empty() {
        return Err(Problem::usage(
            "the project's load has stages, which set its length; give --rate or --connections with --duration",
        ));
    } else if is_overruled {
        settings.stages.clear();
    }
    if !wishes.thresholds.is_empty() {
        settings.thresholds = wishes.thresholds.clone();
    }
    let mut settings = Settings {
        connections: wishes.connections.or(settings.connections),
        rate: wishes.rate.or(settings.rate),
        duration: wishes.duration.or(settings.duration),
        warm_up: wishes.warm_up.unwrap_or(settings.warm_up),
        think_time: wishes.think_time.or(settings.think_time),
        processes: wishes.processes.or(settings.processes),
        threads: wishes.threads,
        churn: wishes.churn.or(settings.churn),
        session_length: wishes.session_length.map(|it| it as u32).or(settings.session_length),
        finds_capacity: wishes.find_capacity,
        ..settings
    };
    if wishes.think_time.is_some() && settings.has_rate() {
        return Err(Problem::usage("--think-time has no use at the project's fixed rate"));
    } else if wishes.session_length.is_some() && settings.churn.is_none() {
        return Err(Problem::usage("--session-length needs --churn close, abandon or both"));
    }
    settings.think_time =
        settings.think_time.filter(|(_, most)| !most.is_zero() && !settings.has_rate());
    Ok(settings)
}

fn read(reader: &mut Reader, section: &Fields, wants_mix: bool) -> Result<Settings, FileError> {
    let mut settings = Settings {
        connections: reader
            .value(section.get("connections"), |it| whole(it, 1, MOST_CONNECTIONS))?,
        rate: reader.value(section.get("rate"), args::rate)?,
        duration: reader.value(section.get("duration"), duration)?,
        warm_up: reader.value(section.get("warm_up"), args::pause)?.unwrap_or_default(),
        think_time: reader.value(section.get("think_time"), args::think_time)?,
        processes: reader.value(section.get("processes"), |it| whole(it, 1, MOST_PROCESSES))?,
        churn: reader.value(section.get("churn"), args::churn)?,
        session_length: reader.value(section.get("session_length"), |it| {
            whole(it, 1, LONGEST_SESSION).map(|it| it as u32)
        })?,
        ..Settings::default()
    };
    let mut is_by_rate = settings.rate.map(|_| true);
    for node in section.items("stages")? {
        let stage = stage(reader, &node)?;
        let is_rate = matches!(stage.pace, Pace::Rate(_));
        if *is_by_rate.get_or_insert(is_rate) != is_rate {
            return Err(node
                .error("a load is paced by a rate or by its connections throughout")
                .help("give every stage a rate, or give none and leave out load.rate"));
        }
        settings.stages.push(stage);
    }
    let clash = |key, is_wrong: bool, message: &str| match section.get(key).filter(|_| is_wrong) {
        Some(node) => Err(node.error(message)),
        None => Ok(()),
    };
    clash("duration", !settings.stages.is_empty(), "the stages set the duration, so leave it out")?;
    clash("think_time", settings.has_rate(), "think_time has no use at a fixed rate")?;
    clash("session_length", settings.churn.is_none(), "session_length needs churn")?;
    clash("stages", settings.most_connections() == 0, "no stage has any connection")?;
    if wants_mix {
        settings.operations = reader.mix(&section.items("mix")?)?;
    }
    for node in section.items("thresholds")? {
        let threshold = reader.value(Some(node.clone()), str::parse::<Threshold>)?;
        if !settings.operations.is_empty() {
            check_thresholds(threshold.as_slice(), &settings.operations)
                .map_err(|it| node.error_showing(it))?;
        }
        settings.thresholds.extend(threshold);
    }
    Ok(settings)
}

fn stage(reader: &mut Reader, node: &Node) -> Result<Stage, FileError> {
    let connections = reader.value(node.get("connections"), |it| whole(it, 0, MOST_CONNECTIONS))?;
    let rate =
        reader.value(node.get("rate"), |it| if it == "0" { Ok(0.0) } else { args::rate(it) })?;
    match (reader.value(node.get("duration"), args::pause)?, connections, rate) {
        (Some(duration), Some(connections), None) => {
            Ok(Stage { duration, pace: Pace::Connections(connections) })
        }
        (Some(duration), None, Some(rate)) => Ok(Stage { duration, pace: Pace::Rate(rate) }),
        _ => Err(node
            .error("a stage needs a duration, and either connections or a rate")
            .help("an example is { duration: 30s, rate: 200 }")),
    }
}
