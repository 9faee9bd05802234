//! Starting the project's mocks.

use mcpassay_mock::{Mock, Mocks};
use mcpassay_model::{Redactor, text};

use crate::cli::{CommandError, console};
use crate::project::Project;

/// The project's mocks, answering. Unless they `are_needed`, one whose port is taken is left out:
/// a server that runs already may well be using `mcpassay mock`.
pub fn start_mocks(project: Option<&Project>, are_needed: bool) -> Result<Mocks, CommandError> {
    let mut started = Vec::new();
    for mock in project.into_iter().flat_map(|project| project.mocks.mocks.iter()) {
        match start_mock(mock) {
            Ok(()) => started.push(mock.clone()),
            Err(problem) if are_needed => return Err(CommandError::run_error(problem)),
            Err(problem) => console::warn(&format!("{problem}\nThe run goes on without it.")),
        }
    }
    Ok(started.into_iter().collect())
}

pub fn start_mock(mock: &Mock) -> Result<(), String> {
    mock.start().map_err(|error| {
        let help = "Stop what is there, or leave out the mock's port to get a free one.";
        format!(
            "the mock {} cannot listen at {}: {}\n{help}",
            mock.name(),
            mock.url(),
            error.kind()
        )
    })
}

/// A missing route is a likely cause of a failure, and nothing else would show it.
pub(super) fn warn_of_unrouted(mocks: &Mocks, redactor: &Redactor) {
    for mock in mocks.iter() {
        let requests = mock.requests();
        if let Some(first) =
            requests.iter().find(|request| !request.is_routed && !request.is_faulted)
        {
            let request = format!("{} {}", first.method, redactor.mask(first.path()));
            let request = text::one_line(&text::shorten(&request, 200)).into_owned();
            console::warn(&format!(
                "the mock {} has no route for {request}, and answered 404",
                mock.name()
            ));
        }
    }
}
