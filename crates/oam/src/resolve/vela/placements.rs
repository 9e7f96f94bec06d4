//! Which components each step of an Application's workflow deploys, and where.

use std::collections::{HashMap, HashSet};

use machinery::budget::{Budget, Exhausted};
use machinery::field::{FieldPath, Place};
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::built_ins::{self, OVERRIDE};
use super::components::{Component, TemplateUse};
use super::entries::{Entry, listed, steps_of, text};
use super::lookup::Lookups;
use super::overrides::component_of;
use super::workflow_values::inputs_of;
use super::{APPLY_COMPONENT, POLICY, WORKFLOW};
use crate::resolve::{Container, Declaration, ENTRY_STEPS, Library, Problems, Resolver, Role};

const TOPOLOGY: &str = "topology";
const ENV_BINDING: &str = "env-binding";
/// The name by which KubeVela knows its own cluster.
pub const LOCAL_CLUSTER: &str = "local";

/// What an Application deploys, in the order of its workflow.
#[derive(Debug, Default)]
pub struct ResolvedApplication {
    pub placements: Vec<Placement>,
    /// The policies that make objects. Each is a component without traits.
    pub policies: Vec<Component>,
    /// Whether a policy lets objects stand for ones that exist already, so that they need not be complete.
    pub uses_existing_objects: bool,
}

/// Components that one step deploys together.
#[derive(Debug)]
pub struct Placement {
    pub destination: Destination,
    pub components: Vec<Component>,
    /// Whether the workflow is known to deploy the components like this. A custom step may change them, or not
    /// deploy them at all.
    pub is_certain: bool,
}

/// Where a step deploys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Destination {
    pub clusters: Clusters,
    /// The namespace that replaces those of all objects.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Clusters {
    /// Nothing names a cluster, so the objects go to the Application's own.
    #[default]
    Unnamed,
    Named(Vec<String>),
    /// The clusters are chosen by their labels at run time.
    Selected,
}

impl Clusters {
    /// Whether the Application's own cluster is known to be among them.
    pub fn include_local(&self) -> bool {
        match self {
            Clusters::Unnamed => true,
            Clusters::Named(names) => names.iter().any(|name| name == LOCAL_CLUSTER),
            Clusters::Selected => false,
        }
    }

    fn of_one(name: &str) -> Self {
        if name.is_empty() { Clusters::Unnamed } else { Clusters::Named(vec![name.to_owned()]) }
    }
}

impl Destination {
    fn new(clusters: Clusters, namespace: &str) -> Self {
        Destination { clusters, namespace: Some(namespace.to_owned()).filter(|name| !name.is_empty()) }
    }

    fn of_topology(properties: &Value) -> Self {
        let has_selector = ["clusterLabelSelector", "clusterSelector"]
            .iter()
            .any(|field| properties.get(field).is_some_and(Value::is_object));
        let clusters = match properties.get("clusters").and_then(Value::as_array) {
            Some(names) => Clusters::Named(names.iter().filter_map(Value::as_str).map(str::to_owned).collect()),
            None if has_selector => Clusters::Selected,
            None => Clusters::of_one(LOCAL_CLUSTER),
        };
        Destination::new(clusters, text(properties, "namespace"))
    }

    fn of_environment(environment: &Value) -> Self {
        let at = |pointer| environment.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let clusters = match environment.pointer("/placement/clusterSelector/labels") {
            Some(_) => Clusters::Selected,
            None => Clusters::of_one(at("/placement/clusterSelector/name")),
        };
        Destination::new(clusters, at("/placement/namespaceSelector/name"))
    }
}

/// Works out what an Application deploys. The problems are only those that show in applying its policies.
pub fn resolve_application(
    application: &Value,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<(ResolvedApplication, Problems), Exhausted> {
    let mut resolver = Resolver::new(metadata::text(application, "namespace"), library, kinds, budget);
    resolver.charge_for(application)?;
    let spec = application.get("spec").unwrap_or(&Value::Null);
    let entries = listed(Role::Workload, spec, "components", &Place::of("spec"));
    let policies = listed(Role::Policy, spec, "policies", &Place::of("spec"));
    let mut planner = Planner {
        components: entries.iter().map(|entry| with_inputs(component_of(entry), entry)).collect(),
        positions: entries.iter().map(Entry::name).zip(0..).collect(),
        policies: &policies,
        placements: Vec::new(),
        has_deploy_step: false,
        resolver: &mut resolver,
    };
    planner.workflow(spec)?;
    let uses_existing_objects =
        policies.iter().any(|policy| ["take-over", "read-only", "shared-resource"].contains(&policy.type_name()));
    let mut resolved =
        ResolvedApplication { placements: planner.placements, policies: Vec::new(), uses_existing_objects };
    let custom = policies.iter().filter(|policy| !built_ins::names(Role::Policy).contains(&policy.type_name()));
    resolved.policies.extend(custom.map(component_of));

    let mut lookups = Lookups::of(application);
    for component in resolved.placements.iter_mut().flat_map(|placement| &mut placement.components) {
        resolver.look_up(Role::Workload, &mut component.workload, &mut lookups)?;
        component.traits.iter_mut().try_for_each(|each| resolver.look_up(Role::Trait, each, &mut lookups))?;
    }
    for policy in &mut resolved.policies {
        resolver.look_up(Role::Policy, &mut policy.workload, &mut lookups)?;
    }
    // A policy with a scope changes the Application and its `context` before anything is rendered.
    let has_scope =
        |policy: &mut Component| policy.workload.definition.as_ref().is_some_and(|defined| defined.has_scope);
    if resolved.policies.extract_if(.., has_scope).count() > 0 {
        resolved.placements.iter_mut().for_each(|placement| placement.is_certain = false);
    }
    Ok((resolved, resolver.problems))
}

/// Marks the properties that the inputs of `entry` set. The entry is the component, or a step that applies it.
fn with_inputs(mut component: Component, entry: &Entry<'_>) -> Component {
    for input in inputs_of(entry, false) {
        let (attached, input) = input.within_component();
        let target = attached.map_or(Some(&mut component.workload), |index| component.traits.get_mut(index));
        target.into_iter().for_each(|target| target.unknown.push(input.at.clone()));
    }
    component
}

impl Resolver<'_> {
    fn look_up(&mut self, role: Role, used: &mut TemplateUse, lookups: &mut Lookups) -> Result<(), Exhausted> {
        self.budget.spend(ENTRY_STEPS)?;
        used.definition = self.vela_capability(role, &used.type_name, lookups)?;
        if let Some(Declaration::Template(template)) = used.definition.as_ref().map(|defined| &defined.declaration) {
            used.translated = self.translated(template)?;
        }
        Ok(())
    }
}

struct Planner<'p, 'r> {
    resolver: &'p mut Resolver<'r>,
    components: Vec<Component>,
    /// The position of each component, by its name.
    positions: HashMap<&'p str, usize>,
    policies: &'p [Entry<'p>],
    placements: Vec<Placement>,
    /// Whether a step chooses among the components, so that the others are left out on purpose.
    has_deploy_step: bool,
}

impl Planner<'_, '_> {
    fn workflow(&mut self, spec: &Value) -> Result<(), Exhausted> {
        let own = spec.get("workflow").unwrap_or(&Value::Null);
        let name = text(own, "ref");
        let stored = self.resolver.library.get(WORKFLOW, self.resolver.namespace, name);
        let steps = match &stored {
            Some(workflow) => {
                self.resolver.charge_for(workflow)?;
                steps_of(workflow, &Place::of("spec.workflow.ref").within(Container::Workflow(name)))
            }
            None => steps_of(own, &Place::of("spec.workflow")),
        };
        if steps.is_empty() && (name.is_empty() || stored.is_some()) {
            return self.default_workflow();
        }
        // KubeVela may skip a step that has a condition, and with a group it skips the sub-steps, which follow it here.
        let mut conditional_steps = 0;
        for step in &steps {
            if !["", "always"].contains(&text(step.written, "if")) {
                conditional_steps = conditional_steps.max(1 + items(step.written, "/subSteps").len());
            }
            let first = self.placements.len();
            self.step(step)?;
            if conditional_steps > 0 {
                conditional_steps -= 1;
                self.placements.iter_mut().skip(first).for_each(|placement| placement.is_certain = false);
            }
        }
        if !self.has_deploy_step {
            let others = self.components_not_placed()?;
            self.placements.push(Placement {
                destination: Destination::default(),
                components: others,
                is_certain: false,
            });
        }
        Ok(())
    }

    /// Does what KubeVela does for an Application without steps.
    fn default_workflow(&mut self) -> Result<(), Exhausted> {
        let of_type = |wanted| Vec::from_iter(self.policies.iter().filter(|policy| policy.type_name() == wanted));
        let [topologies, overrides, bindings] = [TOPOLOGY, OVERRIDE, ENV_BINDING].map(of_type);
        let environments = Vec::from_iter(bindings.into_iter().flat_map(environments_of));
        if topologies.is_empty() && overrides.is_empty() && !environments.is_empty() {
            return environments.iter().try_for_each(|environment| self.deploy_environment(environment));
        }
        self.deploy(&[overrides, topologies].concat())
    }

    fn step(&mut self, step: &Entry<'_>) -> Result<(), Exhausted> {
        self.resolver.budget.spend(ENTRY_STEPS + self.policies.len() as u64)?;
        let properties = step.properties();
        match step.definition_name() {
            "deploy" => self.deploy_step(step)?,
            "deploy2env" => {
                let is_named = |policy: &&Entry<'_>| ["", policy.name()].contains(&text(properties, "policy"));
                let binding = self.policies.iter().filter(|policy| policy.type_name() == ENV_BINDING).find(is_named);
                let environments = binding.map(environments_of).unwrap_or_default();
                self.resolver.budget.spend(ENTRY_STEPS * environments.len() as u64)?;
                let mut named = environments.iter().filter(|environment| environment.name() == text(properties, "env"));
                named.try_for_each(|environment| self.deploy_environment(environment))?;
            }
            APPLY_COMPONENT => {
                let position = self.positions.get(text(properties, "component"));
                let Some(component) = position.and_then(|position| self.components.get(*position)) else {
                    return Ok(());
                };
                self.resolver.charge_for_copy(component)?;
                let destination =
                    Destination::new(Clusters::of_one(text(properties, "cluster")), text(properties, "namespace"));
                let components = vec![with_inputs(component.clone(), step)];
                self.placements.push(Placement { destination, components, is_certain: true });
            }
            "apply-application" | "apply-application-in-parallel" => {
                let components = self.components_not_placed()?;
                self.placements.push(Placement { destination: Destination::default(), components, is_certain: true });
            }
            _ => {}
        }
        Ok(())
    }

    fn deploy_step(&mut self, step: &Entry<'_>) -> Result<(), Exhausted> {
        let place = step.place.at("properties");
        let names = items(step.properties(), "/policies");
        self.resolver.budget.spend((names.len() * self.policies.len()) as u64)?;
        let own = |name: &str| self.policies.iter().rfind(|policy| policy.name() == name);
        let mut stored = HashMap::new();
        for name in names.iter().filter_map(Value::as_str).filter(|name| own(name).is_none()) {
            let policy = self.resolver.library.get(POLICY, self.resolver.namespace, name);
            self.resolver.budget.spend(ENTRY_STEPS)?;
            policy.iter().try_for_each(|policy| self.resolver.charge_for(policy))?;
            stored.insert(name, policy);
        }
        let mut policies = Vec::new();
        for (index, name) in names.iter().enumerate().filter_map(|(index, name)| Some((index, name.as_str()?))) {
            policies.extend(own(name).cloned().or_else(|| {
                let place = place.at(FieldPath::from("policies").index(index)).within(Container::Policy(name));
                Some(Entry { role: Role::Policy, written: stored.get(name)?.as_ref()?, place, host: None })
            }));
        }
        policies.extend(listed(Role::Policy, step.properties(), "inlinePolicies", &place));

        let first = self.placements.len();
        self.deploy(&Vec::from_iter(&policies))?;
        // A policy that does not exist yet, or an input, may change anything.
        let is_certain = stored.values().all(Option::is_some) && inputs_of(step, false).next().is_none();
        self.placements.iter_mut().skip(first).for_each(|placement| placement.is_certain = is_certain);
        Ok(())
    }

    fn deploy(&mut self, policies: &[&Entry<'_>]) -> Result<(), Exhausted> {
        let of_type = |wanted| Vec::from_iter(policies.iter().copied().filter(|policy| policy.type_name() == wanted));
        let mut components = self.copy_of(|_| true)?;
        for policy in of_type(OVERRIDE) {
            let place = policy.place.at("properties");
            self.resolver.apply_overrides(&mut components, policy.properties(), &place)?;
            self.resolver.select(&mut components, policy.properties().get("selector"), &place.at("selector"))?;
        }
        self.resolver.refuse_typeless(&mut components, &self.positions);
        self.resolver.replicate(&mut components, &of_type("replication"))?;

        self.has_deploy_step = true;
        let topologies = of_type(TOPOLOGY);
        topologies.iter().try_for_each(|topology| self.resolver.charge_for(topology.written))?;
        let destinations = topologies.iter().map(|topology| Destination::of_topology(topology.properties()));
        for destination in destinations.chain(topologies.is_empty().then(Destination::default)) {
            components.iter().try_for_each(|component| self.resolver.charge_for_copy(component))?;
            self.placements.push(Placement { destination, components: components.clone(), is_certain: true });
        }
        Ok(())
    }

    fn deploy_environment(&mut self, environment: &Entry<'_>) -> Result<(), Exhausted> {
        let Entry { written, place, .. } = environment;
        let mut components = self.copy_of(|_| true)?;
        self.resolver.apply_overrides(
            &mut components,
            written.get("patch").unwrap_or(&Value::Null),
            &place.at("patch"),
        )?;
        self.resolver.select(
            &mut components,
            written.pointer("/selector/components"),
            &place.at("selector.components"),
        )?;
        self.resolver.refuse_typeless(&mut components, &self.positions);
        self.resolver.charge_for(written)?;
        self.has_deploy_step = true;
        self.placements.push(Placement {
            destination: Destination::of_environment(written),
            components,
            is_certain: true,
        });
        Ok(())
    }

    fn components_not_placed(&mut self) -> Result<Vec<Component>, Exhausted> {
        let mut placed = HashSet::new();
        for component in self.placements.iter().flat_map(|placement| &placement.components) {
            self.resolver.budget.spend(8 + component.name.len() as u64 / 8)?;
            placed.insert(component.name.clone());
        }
        self.resolver.budget.spend(8 * (self.placements.len() + self.components.len()) as u64)?;
        self.copy_of(|component| !placed.contains(&component.name))
    }

    fn copy_of(&mut self, is_wanted: impl Fn(&Component) -> bool) -> Result<Vec<Component>, Exhausted> {
        let wanted = self.components.iter().filter(|component| is_wanted(component));
        wanted.map(|component| self.resolver.charge_for_copy(component).map(|()| component.clone())).collect()
    }
}

fn environments_of<'a>(binding: &Entry<'a>) -> Vec<Entry<'a>> {
    listed(Role::Policy, binding.properties(), "envs", &binding.place.at("properties"))
}
