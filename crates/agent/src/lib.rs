//! Internal to mcpassay, with no stable API: model providers, the agent loop and the judge.
