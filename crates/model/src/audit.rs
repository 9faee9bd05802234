//! What the audit gate puts in its `details`.
