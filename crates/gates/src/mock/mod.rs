//! Stubs on loopback that stand in for the HTTP APIs behind a server.

#[derive(Clone, Default)]
pub struct Mocks {}
