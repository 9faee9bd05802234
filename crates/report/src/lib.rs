//! Internal to mcpassay, with no stable API: reports of a run record.
