//! What the security gate puts in its `details`.
