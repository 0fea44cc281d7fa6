//! What a run says before its first step: where it works, and whether the list is the one that the user meant.

use std::collections::HashSet;
use std::path::Path;

use claimhook_core::checklist::{Checklist, State};
use claimhook_core::text::counted;

use super::Runner;
use super::screen::named;
use super::view::View;
use crate::commands::land_command;
use crate::error::{Failure, Result};

impl Runner<'_> {
    pub(super) fn introduce(&self, view: &View) -> Result {
        let (path, upstream) = (&self.policy.checklist, &self.checkout.upstream);
        let branch = format!("{}/{}", upstream.remote, upstream.branch);
        for warning in view.list.warnings() {
            self.screen.say(format_args!("warning: {path}: {warning}"));
        }
        if view.list.items().is_empty() {
            let hint = format!("Write lines such as `- [ ] Add a login page` in {path}. {}", self.way_in()?);
            return Err(Failure::usage(format_args!("{branch} has no items in {path}")).hint(hint));
        }
        let accepted: HashSet<&str> = view.list.items().iter().map(|item| item.key.as_str()).collect();
        let own = Checklist::parse(&std::fs::read(self.checkout.users_dir().join(path)).unwrap_or_default());
        let unseen: Vec<_> =
            own.items().iter().filter(|item| item.state == State::Pending && !accepted.contains(&*item.key)).collect();
        if let Some(first) = unseen.first() {
            self.screen.say(format_args!(
                "warning: {branch} lacks {} of your own {path}, such as {}, and only its list is worked. {}",
                counted(unseen.len(), "pending item"),
                named(&first.title),
                self.way_in()?
            ));
        }
        self.screen.say(format_args!("working on {branch} as {} in {}", self.pusher, self.checkout.dir.display()));
        self.screen.say(format_args!("logs are in {}", self.home.logs().display()));
        Ok(())
    }

    /// How the user's edit of the list reaches the accepted branch.
    fn way_in(&self) -> Result<String> {
        let upstream = &self.checkout.upstream;
        let url = upstream.repo.git(["ls-remote", "--get-url", "--", &upstream.remote]).text()?;
        Ok(if Path::new(&url).is_dir() {
            let land = land_command(&url, self.checkout.users_dir(), &upstream.branch);
            format!("Commit the list, and run: git pull && {land}")
        } else {
            "Commit the list, and push it with a claim or as an operator.".to_owned()
        })
    }
}
