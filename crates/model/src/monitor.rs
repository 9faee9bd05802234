//! What the monitor reports.
