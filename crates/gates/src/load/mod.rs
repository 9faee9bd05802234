//! The load gate.

use crate::prelude::*;
use crate::visit::Visit;

pub(crate) static RULES: &[&[&Rule]] = &[];

#[derive(Default)]
pub struct Settings {}

pub(crate) async fn run(_visit: &Visit<'_>) {}
