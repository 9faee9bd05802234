//! Recorded conversations between a host and a server.
