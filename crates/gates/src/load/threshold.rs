//! A bound on a figure, such as `p95<200ms` or `search:errors<1%`.

use std::str::FromStr;

use mcpassay_engine::prelude::*;
use mcpassay_model::load::{ThresholdVerdict, figure, milliseconds, percent};

use super::metrics::Metrics;

const EXAMPLES: &str = "such as 'p95<200ms', 'errors<1%', 'rps>500' or 'OPERATION:p99<1s'";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Metric {
    Percentile(f64),
    Mean,
    Max,
    ErrorShare,
    Errors,
    UnsentShare,
    Unsent,
    Rps,
}

#[derive(Clone, Debug)]
pub struct Threshold {
    pub text: String,
    pub operation: Option<String>,
    pub(super) metric: Metric,
    pub(super) comparison: &'static str,
    /// In milliseconds, per cent, or plain.
    pub(super) bound: f64,
}

impl Default for Threshold {
    fn default() -> Self {
        let text = "errors<=1%".to_owned();
        Self { text, operation: None, metric: Metric::ErrorShare, comparison: "<=", bound: 1.0 }
    }
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at = text.rfind(['<', '>']).ok_or_else(|| {
            format!("expected a comparison {EXAMPLES}; in a shell, put it in quotes")
        })?;
        let (left, rest) = text.split_at(at);
        let mut comparisons = ["<=", ">=", "<", ">"].into_iter();
        let comparison = comparisons.find(|it| rest.starts_with(it)).unwrap_or("<");
        let (operation, name) = match left.rsplit_once(':') {
            Some((operation, name)) => (Some(operation.trim().to_owned()), name.trim()),
            None => (None, left.trim()),
        };
        let value = rest[comparison.len()..].trim();
        let digits = value.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(value.len());
        let (number, unit) = (value[..digits].parse::<f64>(), value[digits..].trim());
        let number =
            number.map_err(|_| format!("expected a number after {comparison}, {EXAMPLES}"))?;
        let (metric, scale) = metric(name, unit, number)?;
        if operation.is_some() && matches!(metric, Metric::Unsent | Metric::UnsentShare) {
            return Err("unsent requests belong to no operation".to_owned());
        }
        Ok(Self {
            text: text.trim().to_owned(),
            operation,
            metric,
            comparison,
            bound: number * scale,
        })
    }
}

/// The metric, and what turns its unit into ours.
fn metric(name: &str, unit: &str, number: f64) -> Result<(Metric, f64), String> {
    let share_or_count = |share, count| match unit {
        "%" if number <= 100.0 => Ok((share, 1.0)),
        "" if number.fract() == 0.0 => Ok((count, 1.0)),
        _ => Err(format!("{name} takes a share up to 100%, such as 1%, or a whole number")),
    };
    let percentile = name.strip_prefix('p').and_then(|rank| rank.parse().ok());
    let latency = match (name, percentile) {
        ("errors", _) => return share_or_count(Metric::ErrorShare, Metric::Errors),
        ("unsent", _) => return share_or_count(Metric::UnsentShare, Metric::Unsent),
        ("rps", _) if unit.is_empty() => return Ok((Metric::Rps, 1.0)),
        ("rps", _) => return Err("rps takes a plain number, such as 500".to_owned()),
        ("mean", _) => Metric::Mean,
        ("max", _) => Metric::Max,
        (_, Some(rank)) if rank > 0.0 && rank <= 100.0 => Metric::Percentile(rank),
        _ => {
            let known = "a percentile such as p95 or p99.9, mean, max, errors, unsent or rps";
            return Err(format!("{} cannot be measured; use {known}", text::quote(name)));
        }
    };
    match unit {
        "us" | "µs" => Ok((latency, 0.001)),
        "ms" => Ok((latency, 1.0)),
        "s" => Ok((latency, 1000.0)),
        "m" => Ok((latency, 60_000.0)),
        _ => Err(format!("{name} takes a time with its unit, such as 500us, 200ms or 1.5s")),
    }
}

impl Threshold {
    pub(super) fn is_on_errors(&self) -> bool {
        matches!(self.metric, Metric::Errors | Metric::ErrorShare)
    }

    pub(super) fn bounds_all_errors(&self) -> bool {
        self.operation.is_none() && self.is_on_errors()
    }

    pub(super) fn check(&self, metrics: &Metrics) -> ThresholdVerdict {
        let measured = self.measure(metrics);
        let holds = measured.is_some_and(|value| match self.comparison {
            "<" => value < self.bound,
            "<=" => value <= self.bound,
            ">" => value > self.bound,
            _ => value >= self.bound,
        });
        let measured = measured.map(|value| match self.metric {
            Metric::Percentile(_) | Metric::Mean | Metric::Max => milliseconds(value),
            Metric::ErrorShare | Metric::UnsentShare => format!("{}%", figure(value)),
            Metric::Errors | Metric::Unsent | Metric::Rps => figure(value),
        });
        ThresholdVerdict { threshold: self.text.clone(), measured, holds }
    }

    fn measure(&self, metrics: &Metrics) -> Option<f64> {
        let count = metrics.count_of(self.operation.as_deref()).filter(|it| it.requests > 0)?;
        let (times, unsent) =
            (Some(&count.times).filter(|it| !it.is_empty()), metrics.details.unsent);
        Some(match self.metric {
            Metric::Percentile(rank) => times?.percentile(rank),
            Metric::Mean => times?.latency().mean,
            Metric::Max => times?.latency().max,
            Metric::ErrorShare => percent(count.errors, count.requests),
            Metric::Errors => count.errors as f64,
            Metric::UnsentShare => percent(unsent, metrics.tally.turns + unsent),
            Metric::Unsent => unsent as f64,
            Metric::Rps => metrics.rate_of(count.under_load()),
        })
    }
}
