//! What the canary gate puts in its `details`.
