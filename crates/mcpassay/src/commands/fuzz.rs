//! `fuzz`.

use mcpassay_gates::fuzz::{Budget, FuzzGate};
use mcpassay_model::GateId;

use super::gates;
use crate::cli::ExitResult;
use crate::cli::args::{FuzzArgs, GateArgs};
use crate::cli::console::Console;
use crate::cli::setup::{self, Setup};

pub async fn run(args: &FuzzArgs, console: Console) -> ExitResult {
    let GateArgs { target, tools, rules, report } = &args.gate;
    let project = setup::project(target)?;
    let mut setup = Setup::new("fuzz", &[GateId::FUZZ], project.as_ref(), target, tools, rules)?;
    if args.cases.is_some() || args.duration.is_some() {
        setup.plan.gate_mut::<FuzzGate>().budget =
            Budget { cases: args.cases.map(usize::from), duration: args.duration };
    }
    // These are no gate flags, because the command of a fuzz finding has its own `--cases`.
    let command = &mut setup.plan.invocation.command;
    command.extend(args.cases.map(|cases| format!(" --cases {cases}")));
    command.extend(args.duration.map(|duration| format!(" --duration {}", duration.as_secs_f64())));
    gates::run_and_report(setup, report, console).await
}
