//! What writing or deleting a definition or a component would do to the configurations and Applications that use it.

use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::field::Diagnostic;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::capability::Capability;
use super::index::Definitions;
use super::library::{COMPONENT_KINDS, CONFIGURATION, Library};
use super::mentions::{self, distinct, possible_users, reach};
use super::role::DefinitionKind;
use super::vela::capability_in;
use super::{APPLICATION, Problems, Resolver};

/// The search ends once it has found this many broken objects.
const MAX_BROKEN: usize = 100;

/// A configuration or an Application to which a change gives a new fault.
#[derive(Debug)]
pub struct Broken {
    pub is_application: bool,
    pub namespace: String,
    pub name: String,
    /// The first fault that the change gives the object.
    pub fault: Diagnostic,
}

/// The objects that a change would break.
#[derive(Debug, Default)]
pub struct Impact {
    pub broken: Vec<Broken>,
    /// Whether the search ended before it had looked at every user.
    pub is_partial: bool,
}

impl Impact {
    /// Whether the search was complete and found nothing broken.
    pub fn is_empty(&self) -> bool {
        self.broken.is_empty() && !self.is_partial
    }
}

/// Finds the objects that a write would break. `old` is `None` for a create, and `new` is `None` for a delete.
pub fn impact(
    (old, new): (Option<&Value>, Option<&Value>),
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Impact {
    let mut impact = Impact::default();
    let mut users = users((old, new), possible_users, library, kinds).peekable();
    if users.peek().is_none() {
        return impact;
    }
    let changed = ChangedLibrary::new(library, (old, new));
    for user in users {
        if impact.broken.len() >= MAX_BROKEN {
            impact.is_partial = true;
            break;
        }
        match new_fault(&user, library, &changed, kinds, budget) {
            Ok(None) => {}
            Ok(Some(fault)) => impact.broken.push(Broken {
                is_application: kind_of(&user) == APPLICATION,
                namespace: metadata::text(&user, "namespace").to_owned(),
                name: metadata::text(&user, "name").to_owned(),
                fault,
            }),
            Err(Exhausted) => {
                impact.is_partial = true;
                break;
            }
        }
    }
    impact
}

/// Returns the first fault that `user` has with the library `after` and did not have with the library `before`.
fn new_fault(
    user: &Value,
    before: &dyn Library,
    after: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Option<Diagnostic>, Exhausted> {
    let problems = problems_of(user, after, kinds, budget)?;
    if problems.is_empty() {
        return Ok(None);
    }
    let earlier = problems_of(user, before, kinds, budget)?;
    Ok(problems.first_new_since(&earlier))
}

/// A function that finds the users of a definition, with or without KubeVela's Applications.
type Search<'a> = fn(&Capability, Option<&'a str>, &'a dyn Library, &dyn Kinds) -> Box<dyn Iterator<Item = Value> + 'a>;

/// Returns the objects that may use a definition or a component, before or after its change. Objects that are being
/// deleted are left out.
pub fn users<'a>(
    (old, new): (Option<&'a Value>, Option<&'a Value>),
    search: Search<'a>,
    library: &'a dyn Library,
    kinds: &dyn Kinds,
) -> impl Iterator<Item = Value> + use<'a> {
    let subject = new.or(old).unwrap_or(&Value::Null);
    let within = reach(metadata::text(subject, "namespace"), library);
    let capabilities =
        old.into_iter().chain(new).filter_map(|object| Capability::read(object).or_else(|| capability_in(object)));
    let mut users: Vec<_> = capabilities.map(|each| search(&each, within, library, kinds)).collect();
    if COMPONENT_KINDS.contains(&kind_of(subject)) {
        users.push(library.mentioning(CONFIGURATION, within, &mentions::component(metadata::text(subject, "name"))));
    }
    distinct(users.into_iter().flatten()).filter(|user| !metadata::is_deleting(user))
}

/// Returns the problems of a user. It gives no hints, which would tell the writer what else is in the user's namespace.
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
        _ => drop(resolver.configuration(configuration)?),
    }
    Ok(resolver.problems)
}

/// A library as it would be with one object created, replaced or deleted.
pub struct ChangedLibrary<'a> {
    library: &'a dyn Library,
    /// The kind, namespace and name of the changed object.
    object_key: (&'a str, &'a str, &'a str),
    object: Option<&'a Value>,
    /// The definitions of the changed object's namespace, if that object is a definition.
    definitions: Option<Arc<Definitions>>,
}

impl<'a> ChangedLibrary<'a> {
    /// Applies one write to `library`. `old` is `None` for a create, and `new` is `None` for a delete.
    pub fn new(library: &'a dyn Library, (old, new): (Option<&'a Value>, Option<&'a Value>)) -> Self {
        let subject = new.or(old).unwrap_or(&Value::Null);
        let kind = kind_of(subject);
        let namespace = metadata::text(subject, "namespace");
        let name = metadata::text(subject, "name");
        let definitions = DefinitionKind::from_name(kind).map(|kind| {
            let is_replaced = |other: &Arc<Capability>| other.kind == kind && other.name == name;
            let added = new.and_then(Capability::read).map(Arc::new);
            Arc::new(library.definitions(namespace).changed(is_replaced, Vec::from_iter(added)))
        });
        ChangedLibrary { library, object_key: (kind, namespace, name), object: new, definitions }
    }
}

impl Library for ChangedLibrary<'_> {
    fn platform_namespaces(&self) -> &[String] {
        self.library.platform_namespaces()
    }

    fn definitions(&self, namespace: &str) -> Arc<Definitions> {
        match &self.definitions {
            Some(changed) if namespace == self.object_key.1 => changed.clone(),
            _ => self.library.definitions(namespace),
        }
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        if (kind, namespace, name) == self.object_key {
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
