//! The project file's keys for scenarios.

use super::sections::Section;

pub(super) const SECTIONS: &[Section] = &[];

#[derive(Clone, Debug, Default)]
pub struct ScenariosSection {}
