//! What all requests share, and what one visitor may see of it.

use std::sync::Arc;

use claimhook_core::environment::Environment;
use claimhook_core::error::{Error, ErrorKind, Result};
use claimhook_gate::{Gate, Operator};

use crate::access::Access;
use crate::actions::Actions;
use crate::repositories::Repository;
use crate::templates::Templates;

/// The state of the server.
pub struct Site {
    pub repositories: Vec<Repository>,
    pub access: Access,
    pub templates: Templates,
    pub actions: Actions,
    environment: Environment,
}

impl Site {
    /// A site of these `repositories`, whose gates are opened in `environment`.
    pub fn new(
        repositories: Vec<Repository>,
        access: Access,
        environment: Environment,
    ) -> Result<Self> {
        Ok(Self {
            repositories,
            access,
            templates: Templates::new()?,
            actions: Actions::default(),
            environment,
        })
    }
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
