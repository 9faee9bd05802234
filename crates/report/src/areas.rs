//! The conformance gate's revision-by-area table, for whichever format draws it.

use mcpassay_model::{GateId, RunRecord};
use serde_json::Value;

pub const LEGEND: &str = "checks passed, of those tested";

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Empty,
    NotTested,
    Tested { passed: u64, failed: u64 },
}

impl Cell {
    pub fn text(self) -> String {
        match self {
            Self::Empty => "-".to_owned(),
            Self::NotTested => "not tested".to_owned(),
            Self::Tested { passed, failed: 0 } => format!("✓ {passed}/{passed}"),
            Self::Tested { passed, failed } => {
                format!("✗ {passed}/{}", passed.saturating_add(failed))
            }
        }
    }
}

/// Each area, with a cell for each of the server's revisions. Empty unless the run made the table.
pub fn rows(record: &RunRecord) -> Vec<(&str, Vec<Cell>)> {
    let gate = record.gate(GateId::CONFORMANCE);
    let areas = gate.and_then(|gate| gate.details.get("areas")?.as_object()).into_iter().flatten();
    let cell = |counts: &Value| match ["pass", "fail", "not_tested"]
        .map(|key| counts[key].as_u64().unwrap_or(0))
    {
        [0, 0, 0] => Cell::Empty,
        [0, 0, _] => Cell::NotTested,
        [passed, failed, _] => Cell::Tested { passed, failed },
    };
    let revisions = &record.server.revisions;
    areas
        .map(|(area, cells)| {
            (
                area.as_str(),
                revisions.iter().map(|revision| cell(&cells[revision.as_str()])).collect(),
            )
        })
        .collect()
}
