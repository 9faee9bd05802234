//! Internal to mcpassay, with no stable API: bounded JSON Schema validation and value generation.
