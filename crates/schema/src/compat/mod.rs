//! Whether one schema accepts all that another does.
