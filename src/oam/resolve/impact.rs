//! What writing or deleting a definition or a component would do to the configurations and Applications that use it.

use std::sync::Arc;

use serde_json::Value;

use super::capability::Capability;
use super::index::Definitions;
use super::library::{COMPONENT_KINDS, CONFIGURATION, Library, kind_of};
use super::mentions::{self, distinct, possible_users, reach};
use super::{APPLICATION, Problems, Resolver};
use crate::machinery::field::Fault;
use crate::machinery::json_schema::{Budget, Exhausted};
use crate::machinery::kinds::Kinds;
use crate::machinery::metadata;

/// The search ends once it has found this many.
const MAX_BROKEN: usize = 100;

#[derive(Debug)]
pub struct Broken {
    pub is_application: bool,
    pub namespace: String,
    pub name: String,
    /// The first fault that the change gives it.
    pub fault: Fault,
}

#[derive(Debug, Default)]
pub struct Impact {
    pub broken: Vec<Broken>,
    /// Whether the search ended before it had looked at every user.
    pub is_partial: bool,
}

impl Impact {
    pub fn is_nothing(&self) -> bool {
        self.broken.is_empty() && !self.is_partial
    }
}

/// `old` is `None` for a create, and `new` for a delete.
pub fn impact(
    (old, new): (Option<&Value>, Option<&Value>),
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Impact {
    let mut impact = Impact::default();
    let Some(subject) = new.or(old) else { return impact };
    let (kind, [namespace, name]) = (kind_of(subject), ["namespace", "name"].map(|key| metadata::text(subject, key)));
    let within = reach(namespace, library);
    let [before, after] = [old, new].map(|object| object.and_then(Capability::read));
    let mut users: Vec<_> =
        before.iter().chain(&after).map(|each| possible_users(each, within, library, kinds)).collect();
    if COMPONENT_KINDS.contains(&kind) {
        users.push(library.mentioning(CONFIGURATION, within, &mentions::component(name)));
    }
    let mut users = distinct(users.into_iter().flatten()).filter(|user| !metadata::is_deleting(user)).peekable();
    if users.peek().is_none() {
        return impact;
    }

    let definitions = (before.is_some() || after.is_some()).then(|| {
        let is_replaced = |other: &Arc<Capability>| (other.kind, other.name.as_str()) == (kind, name);
        Arc::new(library.definitions(namespace).changed(is_replaced, Vec::from_iter(after.map(Arc::new))))
    });
    let changed = Changed { library, identity: (kind, namespace, name), object: new, definitions };
    for user in users {
        let fault = problems_of(&user, &changed, kinds, budget).and_then(|after| match after.is_empty() {
            true => Ok(None),
            false => Ok(after.first_beyond(&problems_of(&user, library, kinds, budget)?)),
        });
        let (Ok(fault), ..MAX_BROKEN) = (fault, impact.broken.len()) else {
            impact.is_partial = true;
            break;
        };
        let [namespace, name] = ["namespace", "name"].map(|key| metadata::text(&user, key).to_owned());
        impact.broken.extend(fault.map(|fault| Broken {
            is_application: kind_of(&user) == APPLICATION,
            namespace,
            name,
            fault,
        }));
    }
    impact
}

/// Without hints, which would tell the writer what else is in the configuration's namespace.
fn problems_of(
    configuration: &Value,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Problems, Exhausted> {
    let mut resolver = Resolver::new(metadata::text(configuration, "namespace"), library, kinds, budget);
    resolver.hint_budget = Budget::new(0);
    resolver.charge_for(configuration)?;
    match kind_of(configuration) {
        APPLICATION => drop(resolver.vela(configuration)?),
        _ => drop(resolver.application(configuration)?),
    }
    Ok(resolver.problems)
}

/// A library as it would be with one object replaced or gone.
struct Changed<'a> {
    library: &'a dyn Library,
    /// Kind, namespace and name.
    identity: (&'a str, &'a str, &'a str),
    object: Option<&'a Value>,
    /// Those of its namespace, if it is one of them.
    definitions: Option<Arc<Definitions>>,
}

impl Library for Changed<'_> {
    fn platform_namespaces(&self) -> &[String] {
        self.library.platform_namespaces()
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        let changed = self.definitions.clone().filter(|_| namespace == self.identity.1);
        changed.unwrap_or_else(|| self.library.definitions(namespace))
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        if (kind, namespace, name) == self.identity {
            self.object.cloned()
        } else {
            self.library.get(kind, namespace, name)
        }
    }

    fn names(&self, kind: &str, namespace: &str, limit: usize) -> Vec<String> {
        self.library.names(kind, namespace, limit)
    }

    fn mentioning<'a>(
        &'a self,
        kind: &str,
        namespace: Option<&str>,
        mention: &str,
    ) -> Box<dyn Iterator<Item = Value> + 'a> {
        self.library.mentioning(kind, namespace, mention)
    }
}
