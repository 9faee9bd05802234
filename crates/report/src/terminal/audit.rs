//! The audit gate's section.

use mcpassay_model::RunRecord;

use super::page::Page;

pub fn section(_page: &mut Page, _record: &RunRecord) {}
