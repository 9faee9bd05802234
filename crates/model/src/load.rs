//! What the load gate puts in its `details`.
