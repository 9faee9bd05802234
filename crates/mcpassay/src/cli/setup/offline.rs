//! Running a gate on a file, with no server.

use mcpassay_model::{GateId, RunRecord};

use super::{Setup, Stopwatch};
use crate::cli::CommandError;
use crate::cli::args::{GateArgs, TargetArgs};
use crate::project::Project;

impl Setup {
    /// `naming` is how a command line names the file, already quoted for a shell.
    pub fn for_file(
        command: &str,
        gate: GateId,
        project: Option<&Project>,
        args: &GateArgs,
        file: &str,
        naming: String,
    ) -> Result<Self, CommandError> {
        // The file stands where a command would. Nothing is started.
        let target = TargetArgs { command: vec![file.to_owned()], ..args.target.clone() };
        let mut setup = Self::new(command, &[gate], project, &target, &args.tools, &args.rules)?;
        let words = &mut setup.plan.invocation.target;
        words.truncate(words.len().saturating_sub(["--", "FILE"].len()));
        words.push(naming);
        setup.file = Some(file.to_owned());
        Ok(setup)
    }

    /// The record that `judge` gives for that file, timed and masked.
    pub fn check_file(&self, check: impl FnOnce(&Self) -> RunRecord) -> RunRecord {
        let stopwatch = Stopwatch::start();
        let mut record = check(self);
        stopwatch.stamp(&mut record);
        record.server.target = self.file.clone().unwrap_or_default();
        record.server.file.clone_from(&self.file);
        self.redactor.mask_record(&mut record);
        record
    }
}
