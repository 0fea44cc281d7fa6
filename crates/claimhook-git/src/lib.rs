//! Reads a push with gix; git writes objects and refs.
