//! The product as a whole: profiles, the action, the manual's examples, and a machine that fails us.

mod action;
mod examples;
mod flags;
#[cfg(unix)]
mod interrupts;
mod manual;
mod mishaps;
#[cfg(unix)]
mod outputs;
mod profiles;
