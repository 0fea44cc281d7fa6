//! The exact rules, one to a file. A violation is a value, never an error.
