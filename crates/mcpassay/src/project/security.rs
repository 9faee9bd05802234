//! The project file's keys for security.

use super::sections::Section;

pub(super) const SECTIONS: &[Section] = &[];

#[derive(Clone, Debug, Default)]
pub struct SecuritySection {}
