//! The kinds of git server: how each is recognised, where it wants a hook, how it names the pusher,
//! and what its own hooks need.

pub(crate) mod forgejo;
mod gitea;
mod gitlab;
mod gitolite;
mod kind;
mod recognition;
mod warnings;

pub use self::kind::Host;
pub(crate) use self::kind::{is_own_bookkeeping, pusher_in};
pub(crate) use self::recognition::{HOST_KEY, Recognition, recognise};
pub(crate) use self::warnings::warnings;
