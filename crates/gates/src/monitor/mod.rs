//! One probe of a monitored server.
