//! The resolver, which looks up what a configuration refers to, fills in its values, and finds its problems.
//!
//! The resolver reads objects of any shape. It skips a value that is missing or of the wrong type, because the schema
//! reports that. `docs/references.md` has the rules.

mod assignments;
mod capability;
mod conformance;
mod container;
mod definition;
mod excerpt;
mod grants;
pub mod impact;
mod implemented;
mod index;
mod instance_names;
mod instances;
mod library;
pub mod mentions;
mod no_effect;
mod offered;
mod order;
mod own_kinds;
mod parameters;
mod parsed_definitions;
mod problems;
mod resolved;
mod retention;
mod role;
mod scopes;
mod sets;
mod target;
mod template;
#[cfg(test)]
pub(crate) mod tests;
mod traced_value;
mod traits;
mod uses;
mod values;
mod variables;
mod vela;
mod workload;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use machinery::field::{Place, Reason};
use machinery::hint::{hint, nearest};
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

pub use self::capability::declared_fields;
pub use self::capability::{Capability, Declaration, Type};
pub(crate) use self::conformance::schema_steps;
pub(crate) use self::container::Container;
pub use self::grants::{how_to_grant, is_granted, resource_of};
pub use self::impact::{Broken, impact};
pub use self::implemented::{AUTOSCALER_KINDS, BuiltInScope, BuiltInTrait};
pub use self::index::Definitions;
pub use self::instance_names::{InstanceNames, is_named_after_revision};
pub use self::library::{COMPONENT_KINDS, CONFIGURATION, FixedLibrary, HEALTH_SCOPE, Library, SCHEMATIC};
pub use self::mentions::{MENTIONING_FIELDS, mentions};
pub use self::no_effect::{DROPPED_METADATA, RESERVED_PREFIX};
pub use self::offered::Offered;
pub use self::own_kinds::{add_kinds, own_kinds};
pub use self::parsed_definitions::ParsedDefinitions;
pub use self::problems::{Problem, Problems, Severity, Strictness};
pub use self::resolved::{Content, Instance, Membership, ResolvedConfiguration, Scope, Trait, Workload};
pub use self::retention::Retention;
pub use self::role::{DefinitionKind, Role};
pub use self::sets::{Set, Sets};
pub use self::target::{Target, Unserved};
pub use self::template::{Runnable, StatusRules, Template};
pub use self::uses::{Use, uses};
pub(crate) use self::variables::variable_in;
pub use self::vela::{
    APPLICATION, Clusters, Component, DEFINITION_REVISION, Destination, LOCAL_CLUSTER, Placement, RenderSettings,
    ResolvedApplication, TemplateUse, Terraform, VELA_KINDS, VELA_NAMESPACE, have_the_same_spec, resolve_application,
};
pub use self::vela::{definition_in, is_built_in, without_revision};
use super::configuration;

/// The work that one object may take: about a second, or 20 MB of copies.
pub const FULL_BUDGET: u64 = 10_000_000;
/// Work that may take long, such as translating a template, needs a budget of at least this many steps. That is more
/// than an async thread is given.
pub(crate) const SLOW_WORK_STEPS: u64 = 250_000;
/// The steps that every instance, trait, scope, policy and step costs, beside its contents.
const ENTRY_STEPS: u64 = 200;
const BYTES_PER_STEP: usize = 2;
/// This much of the work may go into looking for similar names. Later messages have no hint.
const HINT_BUDGET: u64 = FULL_BUDGET / 10;
const MAX_HINT_NAMES: usize = 2048;
/// One step pays for this many bytes of names that are gathered for a hint, and not kept.
const HINT_BYTES_PER_STEP: usize = 16;

struct Resolver<'a> {
    namespace: &'a str,
    library: &'a dyn Library,
    kinds: &'a dyn Kinds,
    /// The definitions of each namespace, in lookup order.
    definitions: Vec<Arc<Definitions>>,
    components: HashMap<String, Option<Arc<Value>>>,
    /// Whether each HealthScope that was asked for exists.
    health_scopes: HashMap<String, bool>,
    translations: HashMap<template::Fingerprint, Arc<template::Translated>>,
    budget: &'a mut Budget,
    hint_budget: Budget,
    checks_schemas: bool,
    /// The sets that the resolved object is a member of.
    sets: Sets,
    /// Whether the component of the current instance is in one of `sets`.
    is_component_in_set: bool,
    problems: Problems,
}

/// Resolves a configuration of either version, which has its namespace. The result is complete only if every problem is
/// just a warning.
pub fn resolve(
    configuration: &Value,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<(ResolvedConfiguration, Problems), Exhausted> {
    let converted = configuration::from_older_version(configuration);
    let mut resolver = Resolver::new(metadata::text(configuration, "namespace"), library, kinds, budget);
    resolver.sets = Sets::of(configuration);
    resolver.charge_for(configuration)?;
    let resolved = resolver.configuration(converted.as_ref().unwrap_or(configuration))?;
    if converted.is_some() {
        resolver.problems.fields_mut().for_each(configuration::to_v1alpha1_path);
    }
    Ok((resolved, resolver.problems))
}

/// Returns the fault for an object that cannot be checked within the full budget.
pub fn too_much_work(_: Exhausted) -> Problems {
    let mut problems = Problems::default();
    let why = "checking this takes more work than one object may; split it, or simplify the schemas that it uses";
    problems.fault(Reason::Forbidden, &Place::of("spec"), why);
    problems
}

/// Checks an object of any kind against what the other objects declare. `old` is the object that it replaces.
pub(crate) fn try_review(
    object: &Value,
    old: Option<&Value>,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Problems, Exhausted> {
    if kind_of(object) == CONFIGURATION {
        return Ok(resolve(object, library, kinds, budget)?.1);
    }
    let mut resolver = Resolver::new(metadata::text(object, "namespace"), library, kinds, budget);
    resolver.sets = Sets::of(object);
    if VELA_KINDS.contains(&kind_of(object)) && !metadata::is_deleting(object) {
        resolver.charge_for(object)?;
        // KubeVela's controller rewrites the spec in an equivalent form when it only means to change the metadata.
        if object.get("spec").is_some() && old.is_some_and(|old| vela::have_the_same_spec(old, object)) {
            return Ok(resolver.problems);
        }
        let usages = resolver.vela(object)?;
        resolver.check_what_is_not_run(object)?;
        if kind_of(object) == APPLICATION
            && let Some(old) = old
        {
            resolver.check_immutable(old, object, &usages)?;
        }
    }
    resolver.check_shadowing(object);
    resolver.check_retention_mark(object, &Place::default());
    if let Some(capability) = Capability::read(object) {
        resolver.check_definition(object, &capability)?;
    }
    if COMPONENT_KINDS.contains(&kind_of(object)) {
        resolver.workload(object, &Place::default(), None)?;
    }
    Ok(resolver.problems)
}

impl<'a> Resolver<'a> {
    fn new(namespace: &'a str, library: &'a dyn Library, kinds: &'a dyn Kinds, budget: &'a mut Budget) -> Self {
        let mut resolver = Resolver {
            namespace,
            library,
            kinds,
            definitions: Vec::new(),
            components: HashMap::new(),
            health_scopes: HashMap::new(),
            translations: HashMap::new(),
            budget,
            hint_budget: Budget::new(HINT_BUDGET),
            checks_schemas: true,
            sets: Sets::default(),
            is_component_in_set: false,
            problems: Problems::default(),
        };
        resolver.definitions = resolver.namespaces().map(|namespace| library.definitions(namespace)).collect();
        resolver
    }

    fn namespaces(&self) -> impl Iterator<Item = &str> {
        let platforms = self.library.platform_namespaces().iter().map(String::as_str);
        std::iter::once(self.namespace).chain(platforms.filter(|platform| *platform != self.namespace))
    }

    fn charge_for(&mut self, value: &Value) -> Result<(), Exhausted> {
        self.budget.spend((Extent::of(value).bytes / BYTES_PER_STEP) as u64)
    }

    /// Charges for text of any length that is read or copied once for each of its uses.
    fn charge_for_text(&mut self, text: &str) -> Result<(), Exhausted> {
        self.budget.spend((text.len() / BYTES_PER_STEP) as u64)
    }

    fn copy(&mut self, value: &Value) -> Result<Value, Exhausted> {
        self.charge_for(value)?;
        Ok(value.clone())
    }

    /// Returns the end of a message about an unknown name: the nearest known name, or else a list of the known ones.
    fn hint(&mut self, given: &str, known: impl FnOnce(&Self) -> Vec<String>) -> String {
        self.search_names(given, known, |known| Some(hint(given, known).to_string())).unwrap_or_default()
    }

    /// Returns a hint that gives only the nearest name, for names that are too many to list.
    fn nearest_hint(&mut self, given: &str, known: impl FnOnce(&Self) -> Vec<String>) -> String {
        let find = |known: &[&str]| nearest(given, known).map(|name| format!("did you mean {name:?}?"));
        self.search_names(given, known, find).unwrap_or_default()
    }

    fn search_names(
        &mut self,
        given: &str,
        known: impl FnOnce(&Self) -> Vec<String>,
        find: impl FnOnce(&[&str]) -> Option<String>,
    ) -> Option<String> {
        if !self.library.allows_hints() {
            return None;
        }
        self.hint_budget.spend(1).ok()?;
        let known = known(self);
        let mut seen = HashSet::new();
        self.library.count_hint(known.len());
        self.hint_budget.spend((known.iter().map(String::len).sum::<usize>() / HINT_BYTES_PER_STEP) as u64).ok()?;
        let distinct: Vec<&str> = known.iter().map(String::as_str).filter(|name| seen.insert(*name)).collect();
        self.hint_budget.spend_on_hint(given, known.len()).ok()?;
        // If this exceeds the budget, the next charge fails, so the error can be ignored here.
        let _ = self.budget.spend_on_hint(given, known.len());
        find(&distinct).map(|found| format!("; {found}"))
    }
}
