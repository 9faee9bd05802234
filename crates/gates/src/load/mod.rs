//! The load gate: how fast the server answers under load, how much it can take, and what breaks.

mod account;
mod blocking;
mod capacity;
mod cells;
mod crew;
mod figures;
mod fleet;
pub mod k6;
mod mishap;
mod pacer;
mod profile;
mod rate;
mod round;
mod settings;
mod story;
mod tally;
mod threshold;
mod usage;
mod user;
mod verdicts;
mod workload;

use std::sync::Arc;

use self::account::Account;
use self::fleet::Fleet;
pub use self::fleet::check_open_files;
use self::profile::Profile;
pub use self::settings::{Action, Churn, Operation, Pace, Request, Settings, Stage, Watcher};
pub use self::story::{TURN_VARIABLE, USER_VARIABLE};
pub use self::threshold::Threshold;
pub use self::workload::check_thresholds;
use crate::prelude::*;
use crate::visit::Visit;

pub(crate) static RULES: &[&[&Rule]] =
    &[verdicts::RULES, rate::RULES, usage::RULES, blocking::RULES, capacity::RULES];

pub(crate) async fn run(visit: &Visit<'_>) {
    if !visit.is_first {
        let reason = "only the newest revision is put under load; choose another with --revision";
        let rules = RULES.iter().copied().flatten();
        return rules.for_each(|rule| visit.sheet.not_applicable(rule, reason));
    }
    let fleet = match Fleet::gather(visit).await {
        Ok(fleet) => Arc::new(fleet),
        Err(obstacle) => return visit.run.ledger.obstruct(obstacle),
    };
    let settings = &visit.run.plan.load;
    // It writes the report when it is dropped, which an interruption does too.
    let mut account = Account::open(visit, fleet.clone());
    if settings.finds_capacity {
        capacity::search(&mut account).await;
    } else {
        account.play(Profile::of(settings), "").await;
        visit.sheet.not_applicable(&capacity::RECOVERS, "only --find-capacity overloads a server");
    }
    if verdicts::judge_survival(&account).await {
        blocking::probe(&account).await;
    }
    drop(account);
    fleet.disband().await;
}
