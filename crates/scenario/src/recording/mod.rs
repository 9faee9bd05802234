//! Recorded conversations between a host and a server, and what scenarios are made from.
//!
//! A recording is JSON Lines: a header, then a line for each message. Several may share a file.

mod candidates;
mod checks;
mod outline;
mod read;
mod sample;
mod sample_runner;
mod write;

pub use mcpassay_model::secrets::Masker;

pub use self::checks::{Observation, check};
pub use self::outline::{Outline, looks_volatile, member_path, view};
pub use self::read::{Content, Line, Party, ReadError, Recording, is_recording};
pub use self::sample::{Sample, SampleCall, SampleOutcome, sample_all};
pub use self::write::Writer;

const FORMAT: u64 = 1;
const KIND: &str = "mcpassay-recording";
/// A file is written, and read, up to this size.
pub const MAX_BYTES: u64 = 256 << 20;
