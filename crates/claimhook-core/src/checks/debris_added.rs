//! `DEBRIS_ADDED`: what a merge or a stray checkout left behind.
