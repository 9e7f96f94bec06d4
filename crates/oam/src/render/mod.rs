//! The Kubernetes objects that run a configuration. A pure function; `docs/controller.md` has the mapping.

mod flow;
pub mod health;
mod instance;
pub mod names;
mod network;
mod object;
mod pods;
mod quota;
mod retention;
mod scopes;
#[cfg(test)]
mod tests;
mod traits;
mod workload;

use std::collections::BTreeSet;
use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use self::flow::Flow;
pub use self::object::{Reference, compact, label, mark, pod_spec};
pub use self::quota::is_quota_label;
pub use self::retention::{RETAINED_LABEL, is_claim, is_retained, must_retain, requested_storage};
pub use self::scopes::{HEALTH_MEMBERS, HEALTH_RULE, Join};
use super::resolve::{self, Capability, FULL_BUDGET, InstanceNames, Library};

/// A value that one pass finds may name the object that the next reads.
const MAX_PASSES: usize = 8;

/// What is running, as far as rendering depends on it.
pub trait LiveState {
    /// Only an object that this configuration owns.
    fn owned(&self, object: &Reference) -> Option<Arc<Value>>;
    /// Whether the configuration's writer, and those of these instances' components, may read it.
    fn may_read(&self, object: &Reference, authors: &BTreeSet<usize>) -> bool;
    /// The workloads of any configuration in the namespace that have a quota scope's label.
    fn labelled(&self, label: &str) -> Vec<Arc<Value>>;
}

/// Nothing runs, so no live value reaches the result.
pub struct EmptyWorld;

impl LiveState for EmptyWorld {
    fn owned(&self, _: &Reference) -> Option<Arc<Value>> {
        None
    }

    fn may_read(&self, _: &Reference, _: &BTreeSet<usize>) -> bool {
        false
    }

    fn labelled(&self, _: &str) -> Vec<Arc<Value>> {
        Vec::new()
    }
}

#[derive(Debug, Default)]
pub struct Rendering {
    /// Faults outside any instance or scope. With one, nothing is rendered.
    pub faults: Vec<String>,
    /// The scopes that the configuration creates, and then its copies of the networks that it joins.
    pub scopes: Vec<Part>,
    pub instances: Vec<Instance>,
    /// The settings that nothing acts on, each with its field and the reason.
    pub without_effect: Vec<String>,
    names: InstanceNames,
}

#[derive(Debug, Default)]
pub struct Instance {
    pub name: String,
    pub component_name: String,
    /// The revision that it pins, whether or not that exists.
    pub pin: Option<String>,
    /// A Component, a ComponentSchematic, or one of their revisions in the same form.
    pub component: Option<Arc<Value>>,
    /// The definitions of its own namespace that have a say in its objects.
    pub own_definitions: Vec<Arc<Capability>>,
    /// The instances that must be ready first.
    pub dependencies: Vec<usize>,
    pub workload: Part,
    pub traits: Vec<Part>,
    pub joins: Vec<Join>,
}

/// An instance's workload, or its trait at a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartId {
    pub instance: usize,
    pub attached: Option<usize>,
}

/// A workload, a trait or a scope.
#[derive(Debug, Default)]
pub struct Part {
    pub name: String,
    /// The first is the one that it is known by. A trait that only edits its workload has none.
    pub objects: Vec<Value>,
    /// Whether a platform namespace defines it, so that whoever may write a configuration may have it.
    pub is_granted: bool,
    /// While there is one, none of its objects is changed or removed.
    pub obstacle: Option<Obstacle>,
    /// Why it cannot work, although it can be applied.
    pub flaw: Option<String>,
    /// The parts whose values it holds.
    pub sources: Vec<PartId>,
    /// The instances whose components have a say in it.
    pub authors: BTreeSet<usize>,
    /// The claims and files that its pods mount, some of which may be its traits'.
    pub mounts: Vec<Reference>,
    pub is_autoscaled: bool,
    /// Whether it is a workload of which two pods must never run at once.
    pub is_singleton: bool,
    /// Whether its first object is of a kind that a user chose, and that has a status.
    pub declares_status: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Its objects lack the values that it waits for.
    Waiting(String),
    Failed(String),
}

impl Part {
    fn failed(name: &str, why: String) -> Self {
        Part { name: name.to_owned(), obstacle: Some(Obstacle::Failed(why)), ..Part::default() }
    }

    pub fn reference(&self) -> Option<Reference> {
        self.objects.first().map(Reference::to)
    }
}

impl Instance {
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        std::iter::once(&self.workload).chain(&self.traits)
    }
}

impl Rendering {
    pub fn part(&self, id: PartId) -> Option<&Part> {
        let instance = self.instances.get(id.instance)?;
        id.attached.map_or(Some(&instance.workload), |index| instance.traits.get(index))
    }

    /// Whether the objects of some instance are not known. Nothing is pruned until they are, because a
    /// misspelt name looks like the removal of the instance that was meant.
    pub fn is_unresolved(&self) -> bool {
        !self.faults.is_empty() || self.instances.iter().any(|instance| instance.workload.objects.is_empty())
    }

    /// In the order written: scopes, then each workload with its traits.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.scopes.iter().chain(self.instances.iter().flat_map(Instance::parts)).flat_map(|part| &part.objects)
    }

    /// All that keeps the objects from being the whole application. A wait for a value is no failure.
    pub fn remarks(&self) -> Vec<Remark> {
        let of_scopes = self.scopes.iter().map(|scope| (format!("scope {}", scope.name), scope));
        let of_instances = self.instances.iter().flat_map(|instance| {
            let traits = instance.traits.iter().map(|each| (format!("trait {} of {}", each.name, instance.name), each));
            std::iter::once((format!("instance {}", instance.name), &instance.workload)).chain(traits)
        });
        let of_parts = of_scopes.chain(of_instances).filter_map(|(what, part)| {
            let (why, is_failure) = match &part.obstacle {
                Some(Obstacle::Failed(why)) => (why, true),
                Some(Obstacle::Waiting(why)) => (why, part.objects.is_empty() && part.sources.is_empty()),
                None => (part.flaw.as_ref()?, false),
            };
            Some(Remark { message: format!("{what}: {why}"), is_failure })
        });
        let faults = self.faults.iter().map(|fault| Remark { message: fault.clone(), is_failure: true });
        let settings = self.without_effect.iter().map(|why| Remark { message: why.clone(), is_failure: false });
        faults.chain(of_parts).chain(settings).collect()
    }
}

pub struct Remark {
    pub message: String,
    pub is_failure: bool,
}

/// Why a part cannot be rendered.
enum Stop {
    Failed(String),
    Exhausted,
}

impl From<Exhausted> for Stop {
    fn from(_: Exhausted) -> Self {
        Stop::Exhausted
    }
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Stop::Failed(why)
    }
}

fn or_failed(name: &str, rendered: Result<Part, Stop>) -> Result<Part, Exhausted> {
    match rendered {
        Ok(part) => Ok(Part { name: name.to_owned(), ..part }),
        Err(Stop::Failed(why)) => Ok(Part::failed(name, why)),
        Err(Stop::Exhausted) => Err(Exhausted),
    }
}

struct Renderer<'a> {
    configuration: &'a Value,
    library: &'a dyn Library,
    kinds: &'a dyn Kinds,
    world: &'a dyn LiveState,
    budget: Budget,
}

/// `configuration` is in its storage version.
pub fn render(configuration: &Value, library: &dyn Library, kinds: &dyn Kinds, world: &dyn LiveState) -> Rendering {
    let mut renderer = Renderer { configuration, library, kinds, world, budget: Budget::new(4 * FULL_BUDGET) };
    renderer.settle().unwrap_or_else(|Exhausted| Rendering {
        faults: vec!["rendering this takes more work than one configuration may; split it".to_owned()],
        ..Rendering::default()
    })
}

impl Renderer<'_> {
    fn name(&self) -> &str {
        metadata::text(self.configuration, "name")
    }

    fn namespace(&self) -> &str {
        metadata::text(self.configuration, "namespace")
    }

    fn charge_for(&mut self, value: &Value) -> Result<(), Exhausted> {
        self.budget.spend(Extent::of(value).bytes as u64)
    }

    /// Which objects hold the values that pass between parts is known only from an earlier pass.
    fn settle(&mut self) -> Result<Rendering, Exhausted> {
        let mut flow = Flow::default();
        for _ in 0..MAX_PASSES {
            let rendering = self.pass(&flow)?;
            let next = self.gather(&rendering)?;
            if next == flow {
                return Ok(rendering);
            }
            flow = next;
        }
        Err(Exhausted)
    }

    fn pass(&mut self, flow: &Flow) -> Result<Rendering, Exhausted> {
        let filled = flow.fill(self.configuration);
        let (application, problems) = resolve::resolve(&filled, self.library, self.kinds, &mut self.budget)?;
        let blocking = problems.blocking();
        let about = |list: &str, index: usize| {
            let start = format!("spec.{list}[{index}]");
            blocking.iter().find(|(fault, _)| fault.field.starts_with(&start)).map(|(fault, may_pass)| match may_pass {
                true => Obstacle::Waiting(fault.to_string()),
                false => Obstacle::Failed(fault.to_string()),
            })
        };
        let is_placed = |field: &str| field.starts_with("spec.components[") || field.starts_with("spec.scopes[");
        let faults = blocking.iter().filter(|(fault, _)| problems.are_cut_short() || !is_placed(&fault.field));
        let mut rendering =
            Rendering { faults: faults.map(|(fault, _)| fault.to_string()).collect(), ..Rendering::default() };
        if !rendering.faults.is_empty() {
            return Ok(rendering);
        }

        for (index, written) in items(self.configuration, "/spec/scopes").iter().enumerate() {
            let name = written.get("name").and_then(Value::as_str).unwrap_or_default();
            let resolved = application.scopes.iter().find(|scope| scope.name == name);
            rendering.scopes.push(match (about("scopes", index), resolved) {
                (None, Some(scope)) => or_failed(name, self.scope(scope, &application.names))?,
                (Some(obstacle), _) => Part { name: name.to_owned(), obstacle: Some(obstacle), ..Part::default() },
                (None, None) => Part::failed(name, "its type does not resolve".to_owned()),
            });
        }
        rendering.scopes.extend(self.joined_networks(&application.instances)?);
        rendering.without_effect = problems.settings_without_effect().iter().map(ToString::to_string).collect();
        let mut ledger = quota::Ledger::default();
        let names = application.names;
        for (index, resolved) in application.instances.into_iter().enumerate() {
            self.budget.spend(blocking.len() as u64)?;
            let site = instance::Site { index, names: &names, flow, obstacle: about("components", index) };
            rendering.instances.push(self.instance(resolved, site, &mut ledger)?);
        }
        object::refuse_namesakes(&mut rendering);
        network::retain_policies_of_retained_members(&mut rendering);
        rendering.names = names;
        Ok(rendering)
    }
}
