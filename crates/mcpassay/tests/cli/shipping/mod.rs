//! The product as a whole: profiles, the action, the manual's examples, and a machine that fails us.

mod action;
mod examples;
mod failures;
mod flags;
#[cfg(unix)]
mod interrupts;
mod manual;
#[cfg(unix)]
mod outputs;
mod profiles;
