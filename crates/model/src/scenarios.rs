//! What the scenarios gate puts in its `details`.
