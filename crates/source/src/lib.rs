//! Internal to mcpassay, with no stable API: reading a source tree or a package.
