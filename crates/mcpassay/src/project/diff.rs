//! The project file's keys for diff.

use super::sections::Section;

pub(super) const SECTIONS: &[Section] = &[];

#[derive(Clone, Debug, Default)]
pub struct DiffSection {}
