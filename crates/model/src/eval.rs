//! What the eval gate puts in its `details`.
