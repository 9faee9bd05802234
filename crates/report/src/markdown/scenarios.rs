//! The scenarios gate's section.

use mcpassay_model::RunRecord;

pub fn blocks(_record: &RunRecord) -> Vec<String> {
    Vec::new()
}
