//! Finding private keys and well-known tokens in text, and masking them.
