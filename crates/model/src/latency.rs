//! What the latency gate puts in its `details`.
