//! `SECRET_ADDED`: a private key or a token that a commit adds.
