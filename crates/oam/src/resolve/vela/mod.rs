//! KubeVela's Applications, policies and workflows: their checks against their definitions, and what they deploy.

mod built_ins;
mod components;
mod definition;
mod entries;
mod immutable;
mod lookup;
mod normalize_spec;
mod not_run;
mod overrides;
mod placements;
mod settings;
mod steps;
mod workflow_values;

use std::collections::BTreeMap;

use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Reason, type_name};
use machinery::json::items;
use machinery::json::kind_of;
use serde_json::{Map, Value};

pub use self::built_ins::is_built_in;
pub use self::components::{Component, TemplateUse};
use self::entries::text;
pub use self::entries::{Entry, entries, without_revision};
use self::lookup::Lookups;
pub use self::lookup::{capability_in, definition_in};
pub use self::normalize_spec::have_the_same_spec;
pub use self::placements::{Clusters, Destination, LOCAL_CLUSTER, Placement, ResolvedApplication, resolve_application};
pub use self::settings::{RenderSettings, Terraform};
use super::order::Waiter;
use super::traced_value::TracedValue;
use super::{ENTRY_STEPS, MAX_HINT_NAMES, Resolver, Role, Severity, Target};

/// The kind of KubeVela's Applications.
pub const APPLICATION: &str = "Application";
const POLICY: &str = "Policy";
const WORKFLOW: &str = "Workflow";
const WORKFLOW_RUN: &str = "WorkflowRun";
/// The kinds whose objects name definitions as KubeVela does.
pub const VELA_KINDS: [&str; 4] = [APPLICATION, POLICY, WORKFLOW, WORKFLOW_RUN];
/// The namespace in which KubeVela keeps its definitions.
pub const VELA_NAMESPACE: &str = "vela-system";
/// The kind of the stored revisions of KubeVela's definitions.
pub const DEFINITION_REVISION: &str = "DefinitionRevision";
const APPLY_COMPONENT: &str = "apply-component";

/// An entry whose type resolves.
pub struct Usage<'a> {
    pub entry: Entry<'a>,
    pub target: Target,
    /// The entry's properties, including the definition's defaults.
    pub properties: Value,
}

impl Resolver<'_> {
    /// Checks an object of one of the [`VELA_KINDS`], and returns the entries whose types resolve.
    pub(super) fn vela<'v>(&mut self, object: &'v Value) -> Result<Vec<Usage<'v>>, Exhausted> {
        let entries = entries(object);
        self.budget.spend(ENTRY_STEPS * entries.len() as u64)?;
        let is_application = kind_of(object) == APPLICATION;
        self.check_waits(&entries, is_application)?;
        let workflow_values = self.workflow_values(object, &entries)?;
        let mut lookups = Lookups::of(object);
        let mut usages = Vec::new();
        let mut workload = None;
        let mut attached = Vec::new();
        let policies = entries.iter().filter(|entry| entry.role == Role::Policy).map(Entry::name).collect();
        for entry in entries.iter().cloned() {
            if is_application {
                self.check_built_in(&entry, &policies, &mut lookups)?;
            }
            if entry.role == Role::Step {
                self.check_step(&entry)?;
            }
            let target = self.vela_target(&entry, &mut lookups)?;
            let place = entry.place.at("type");
            match (entry.role, &target) {
                (Role::Workload, _) => {
                    workload = target.clone();
                    attached.clear();
                }
                (Role::Trait, Some(target)) => {
                    if let Some(workload) = &workload {
                        self.check_applies(target, workload, &place, Severity::Tolerated)?;
                    }
                    self.check_conflicts(target, &attached, &place)?;
                    attached.push(target.clone());
                }
                (Role::Policy, _) if is_application && self.lacks_properties(&entry, target.as_ref()) => continue,
                _ => {}
            }
            // The properties are read first, so that a wrong type is reported even if the definition is unknown.
            let Some(mut given) = self.given_properties(&entry)? else { continue };
            let Some(target) = target else { continue };
            built_ins::drop_undeclared(&entry, &mut given.value);
            self.supply(&mut given, &entry, &workflow_values)?;
            let mut properties = self.check_properties(given, &target)?;
            let translated = self.runnable(&target)?.and_then(|template| template.translated);
            if let Some(schema) = translated.as_ref().and_then(|translated| translated.schema()) {
                self.add_defaults(&mut properties, schema)?;
            }
            usages.push(Usage { entry, target, properties });
        }
        if is_application {
            self.check_label_names(object, &entries);
            self.check_inputs(object, &entries, &usages)?;
        }
        Ok(usages)
    }

    fn given_properties(&mut self, entry: &Entry<'_>) -> Result<Option<TracedValue>, Exhausted> {
        let place = entry.place.at("properties");
        Ok(match entry.properties() {
            Value::Null => Some(TracedValue::new(Map::new().into(), place)),
            given @ Value::Object(_) => Some(TracedValue::new(self.copy(given)?, place)),
            other => {
                self.problems.fault(
                    Reason::TypeInvalid,
                    &place,
                    format_args!("must be an object, not {}", type_name(other)),
                );
                None
            }
        })
    }

    fn lacks_properties(&mut self, policy: &Entry<'_>, target: Option<&Target>) -> bool {
        let has_scope = target.and_then(|target| target.capability.as_ref()).is_some_and(|defined| defined.has_scope);
        let is_lacking = policy.properties().is_null() && !has_scope && !["", "debug"].contains(&policy.type_name());
        if is_lacking {
            let why = "Required value: KubeVela runs no such policy without properties; {} will do if it needs none";
            self.problems.mismatch(Reason::Required, &policy.place.at("properties"), why);
        }
        is_lacking
    }

    /// Checks that each `dependsOn` names a peer and closes no cycle. Components wait for components, and steps for
    /// steps.
    fn check_waits(&mut self, entries: &[Entry<'_>], is_application: bool) -> Result<(), Exhausted> {
        let mut components = BTreeMap::new();
        for (role, what) in [(Role::Workload, "component"), (Role::Step, "step")] {
            let peers = || entries.iter().filter(|entry| entry.role == role);
            let mut names: BTreeMap<_, _> =
                peers().zip(0..).map(|(entry, index)| (entry.name().to_owned(), index)).collect();
            // A step can also be referred to by the name or the component in its properties.
            for (step, index) in peers().zip(0..).filter(|_| role == Role::Step) {
                let aliases = ["name", "component"].map(|field| text(step.properties(), field));
                if let Some(alias) = aliases.into_iter().find(|alias| !alias.is_empty()) {
                    names.entry(alias.to_owned()).or_insert(index);
                }
            }
            let owner = if role == Role::Step { "workflow" } else { "application" };
            let mut waiters = Vec::new();
            for entry in peers() {
                let mut waiter = Waiter::named(entry.name());
                for (index, awaited) in items(entry.written, "/dependsOn").iter().enumerate() {
                    self.budget.spend(ENTRY_STEPS)?;
                    let place = entry.place.at(FieldPath::from("dependsOn").index(index));
                    waiter.waits.extend(self.find_awaited(
                        awaited.as_str().unwrap_or_default(),
                        place,
                        &names,
                        [owner, what],
                    ));
                }
                if is_application
                    && (role, entry.type_name()) == (Role::Step, APPLY_COMPONENT)
                    && let Some(name) = entry.properties().get("component").and_then(Value::as_str)
                {
                    let place = entry.place.at("properties.component");
                    self.find_awaited(name, place, &components, ["application", "component"]);
                }
                waiters.push(waiter);
            }
            self.report_cycles(&waiters);
            components = names;
        }
        Ok(())
    }
}
