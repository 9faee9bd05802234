//! Internal to mcpassay, with no stable API: the gates and their rules.
