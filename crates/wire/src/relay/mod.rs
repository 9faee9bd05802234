//! Standing between a host and a server: bytes pass unchanged, and the transcript overhears them.
