//! What the diff gate puts in its `details`.
