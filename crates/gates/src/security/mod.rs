//! The security gate: an error for a flaw whose effect was observed, and a warning for a suspicion.

mod given;
mod poison;
mod strings;
pub(crate) mod watch;

use crate::prelude::*;
use crate::visit::Visit;

pub(crate) static RULES: &[&[&Rule]] = &[poison::RULES, watch::RULES];

#[derive(Default)]
pub struct Settings {}

pub(crate) async fn run(visit: &Visit<'_>) {
    poison::run(visit, &Sheet { revision: None, ..visit.sheet.clone() });
}
