//! What all requests share, and what one visitor may see of it.
//!
//! Each request opens its gate afresh, and so sees today's policy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use claimhook_client::RepoLocation;
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_core::operation::Environment;
use claimhook_gate::{Gate, Operator};

use crate::access::Access;
use crate::actions::Actions;

/// The state of the server.
pub struct Site {
    pub repositories: Vec<Repository>,
    pub access: Access,
    pub actions: Actions,
    /// The environment in which gates are opened.
    pub environment: Environment,
}

/// Someone who has been let in.
#[derive(Clone)]
pub struct Visitor {
    pub site: Arc<Site>,
    /// The name that a proxy gave. With none, they act as whoever started the server.
    pub named: Option<String>,
}

/// A repository with its gate, opened for one visitor.
pub struct OpenRepository<'a> {
    pub repository: &'a Repository,
    pub gate: Gate,
    pub operator: Operator,
}

impl Visitor {
    /// Opens the repository called `name`. One of which they are no operator is not found.
    pub fn open(&self, name: &str) -> Result<OpenRepository<'_>> {
        let not_found = || {
            Error::new(
                ErrorKind::NotFound,
                format!("no repository of yours is called {name}"),
            )
            .with_hint("The queue lists those that are served.")
        };
        let mut repositories = self.site.repositories.iter();
        let repository = repositories
            .find(|it| it.name == name)
            .ok_or_else(not_found)?;
        let gate = Gate::open_on_server(&repository.gate_dir, &self.site.environment)?;
        let operator = match &self.named {
            Some(named) => gate.operator_named(named).ok_or_else(not_found)?,
            None => gate.operator(),
        };
        Ok(OpenRepository {
            repository,
            gate,
            operator,
        })
    }
}

/// One gate, and the clone through which it was named, if any.
pub struct Repository {
    /// What pages and links call it. No other has this name.
    pub name: String,
    pub gate_dir: PathBuf,
    /// The clone's accepted branch.
    pub branch: Option<String>,
    /// The clone's directory.
    pub clone_dir: Option<PathBuf>,
}

impl Repository {
    /// Finds the gate of each of `dirs`.
    pub(crate) fn open_all(dirs: &[PathBuf], environment: &Environment) -> Result<Vec<Self>> {
        let mut repositories: Vec<Self> = Vec::new();
        for dir in dirs {
            let mut repository = Self::open(dir, environment)?;
            if repositories
                .iter()
                .any(|it| it.gate_dir == repository.gate_dir)
            {
                continue;
            }
            let name = repository.name.clone();
            for number in 2.. {
                if repositories.iter().all(|it| it.name != repository.name) {
                    break;
                }
                repository.name = format!("{name} ({number})");
            }
            repositories.push(repository);
        }
        Ok(repositories)
    }

    fn open(dir: &Path, environment: &Environment) -> Result<Self> {
        if !dir.is_dir() {
            return Err(
                Error::usage(format!("{} is not a directory", dir.display()))
                    .with_hint("Name a gated bare repository, or a clone of a local gate."),
            );
        }
        let location = RepoLocation::open(dir, environment)?;
        let repo = location.repo();
        let own_dir = repo.work_tree().unwrap_or(repo.git_dir());
        let name = name_of(own_dir);
        let RepoLocation::Clone(upstream) = &location else {
            return Ok(Self {
                name,
                gate_dir: own_dir.to_owned(),
                branch: None,
                clone_dir: None,
            });
        };
        let gate = upstream.gate_as_owner(environment)?.ok_or_else(|| {
            Error::usage(format!("{} is not a clone of a local gate of yours", own_dir.display())).with_hint(
                "Run this in the gate's bare repository. On a server, reach it with `ssh -L 7377:127.0.0.1:7377 SERVER`.",
            )
        })?;
        Ok(Self {
            name,
            gate_dir: gate.repo().git_dir().to_owned(),
            branch: Some(upstream.branch.clone()),
            clone_dir: Some(own_dir.to_owned()),
        })
    }
}

/// What the pages call the repository in `dir`.
pub(crate) fn name_of(dir: &Path) -> String {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".git").unwrap_or(&name).to_owned()
}
