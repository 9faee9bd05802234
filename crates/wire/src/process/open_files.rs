//! The limit on open files, which counts sockets.

/// Raises our limit to `wanted` if it is lower, as far as the system allows, and gives the limit.
#[cfg(unix)]
pub fn allow_open_files(wanted: u64) -> u64 {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};

    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return u64::MAX };
    let raised = wanted.min(hard);
    if raised > soft && setrlimit(Resource::RLIMIT_NOFILE, raised, hard).is_ok() {
        raised
    } else {
        soft
    }
}

#[cfg(not(unix))]
pub fn allow_open_files(_wanted: u64) -> u64 {
    u64::MAX
}
