//! The types that KubeVela implements in Go, whose CUE definitions do not state all of their rules.

use std::collections::HashSet;

use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Reason, shorten};
use machinery::json::items;
use machinery::metadata::set_field;
use serde_json::Value;

use super::entries::{Entry, listed};
use super::lookup::Lookups;
use super::{APPLY_COMPONENT, POLICY};
use crate::resolve::problems::Severity;
use crate::resolve::{ENTRY_STEPS, Resolver, Role};
use crate::vela::REF_OBJECTS;

/// The type of the policy that patches components.
pub const OVERRIDE: &str = "override";
const POLICIES: [&str; 11] = [
    "apply-once",
    "debug",
    "env-binding",
    "garbage-collect",
    OVERRIDE,
    "read-only",
    "replication",
    "resource-update",
    "shared-resource",
    "take-over",
    "topology",
];
const STEPS: [&str; 4] = [APPLY_COMPONENT, "builtin-apply-component", "step-group", "suspend"];

/// Returns the types that KubeVela runs without a definition.
pub fn names(role: Role) -> &'static [&'static str] {
    match role {
        Role::Policy => &POLICIES,
        Role::Step => &STEPS,
        Role::Workload | Role::Trait | Role::Scope | Role::Service => &[],
    }
}

pub fn is_built_in(role: Role, type_name: &str) -> bool {
    names(role).contains(&type_name)
}

/// Removes the properties that KubeVela reads, although its definitions do not declare them.
pub fn drop_undeclared(entry: &Entry<'_>, properties: &mut Value) {
    match (entry.role, entry.type_name()) {
        (Role::Policy, "garbage-collect") => set_field(properties, "order", None),
        (Role::Policy, OVERRIDE) => {
            let patches = properties.get_mut("components").and_then(Value::as_array_mut).into_iter().flatten();
            patches.for_each(|patch| set_field(patch, "externalRevision", None));
        }
        _ => {}
    }
}

impl Resolver<'_> {
    /// Checks the references in the properties of an Application's entry. `policies` holds the names of the
    /// Application's own policies.
    pub(super) fn check_built_in(
        &mut self,
        entry: &Entry<'_>,
        policies: &HashSet<&str>,
        lookups: &mut Lookups,
    ) -> Result<(), Exhausted> {
        let properties = entry.properties();
        let place = entry.place.at("properties");
        match (entry.role, entry.type_name()) {
            (Role::Policy, OVERRIDE) => {
                for patch in listed(Role::Workload, properties, "components", &place) {
                    let traits = listed(Role::Trait, patch.written, "traits", &patch.place);
                    for named in std::iter::once(patch).chain(traits).filter(|each| !each.type_name().is_empty()) {
                        self.budget.spend(ENTRY_STEPS)?;
                        self.vela_target(&named, lookups)?;
                    }
                }
            }
            (Role::Step, "deploy") => {
                for (index, name) in items(properties, "/policies").iter().enumerate() {
                    let Some(name) = name.as_str().filter(|name| !policies.contains(name)) else { continue };
                    self.budget.spend(ENTRY_STEPS)?;
                    match self.library.get(POLICY, self.namespace, name) {
                        Some(policy) => self.charge_for(&policy)?,
                        None => {
                            let why = format_args!(
                                "neither this application nor its namespace has a policy {:?}",
                                shorten(name)
                            );
                            let place = place.at(FieldPath::from("policies").index(index));
                            self.problems.add(Severity::MissingReference, Reason::NotFound, &place, why);
                        }
                    }
                }
            }
            (Role::Workload, REF_OBJECTS) => {
                for selector in listed(Role::Workload, properties, "objects", &place) {
                    if !selector.name().is_empty()
                        && selector.written.get("labelSelector").is_some_and(Value::is_object)
                    {
                        let why = "Forbidden: may not be set together with name";
                        self.problems.fault(Reason::Forbidden, &selector.place.at("labelSelector"), why);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
