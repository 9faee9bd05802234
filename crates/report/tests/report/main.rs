//! The reports, as their readers get them.

mod formats;
mod hostile;
mod reading;
mod records;
mod terminal;
