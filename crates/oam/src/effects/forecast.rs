//! What the controller will do to a configuration's objects because of a write.
//!
//! A forecast reports the removal only of objects that the configuration's status lists. So it reports none where no
//! controller runs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Instant;

use machinery::budget::{Budget, Exhausted};
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::listed::{Listed, Presence, is_truncated, listed, listed_or_omitted};
use super::name_conflicts::{self, Conflict, Conflicts, Index, creation_order};
use super::retention::{self, State};
use super::{Change, component_named, in_storage_version};
use crate::render::{self, EmptyLiveState, Reference, Rendering};
use crate::resolve::{self, Library, ResolvedConfiguration};

/// The search among the users of a component or a definition ends once it has this many effects.
const MAX_EFFECTS: usize = 100;
/// The fields of a workload that decide neither which objects it has nor their names.
const INNER_FIELDS: [&str; 10] =
    ["image", "command", "cmd", "args", "env", "livenessProbe", "readinessProbe", "startupProbe", "cpu", "memory"];

/// What a write does to one configuration.
#[derive(Debug, Default)]
pub struct ConfigurationEffect {
    pub namespace: String,
    pub name: String,
    /// The objects that the controller will delete or detach.
    pub removals: Vec<Removal>,
    /// Whether the removals wait until every instance resolves.
    pub is_deferred: bool,
    /// The objects that the controller will delete or detach when pinned instances move to the component that is
    /// written. The same file may move them, and a dry run of that would not see this write.
    pub removals_after_moving_pins: Vec<Removal>,
    /// The objects that may be deleted once their instance, which this write leaves unresolved, resolves again.
    pub undecided: Vec<Reference>,
    /// The change of component, if the write makes a component's name refer to another object.
    pub switch: Option<Switch>,
    /// The objects that the controller will fail to create, because another configuration has them.
    pub conflicts: Vec<Conflict>,
    /// The first thing that the write of a component or a definition newly keeps from being rendered.
    pub new_fault: Option<String>,
    /// Whether the deadline passed before all conflicts were found.
    pub is_partial: bool,
}

/// An object that a configuration will no longer have.
#[derive(Clone, Debug)]
pub struct Removal {
    pub object: Reference,
    /// Whether the object is detached and kept. Otherwise it is deleted.
    pub is_retained: bool,
    /// Whether the object is known to exist. If this is false, the controller may never have created it.
    pub exists: bool,
}

/// A change of the component that a name refers to. Both components are given as `KIND NAMESPACE/NAME`.
#[derive(Debug)]
pub struct Switch {
    pub from: String,
    pub to: String,
}

/// What a write does to all the configurations that it affects.
#[derive(Debug, Default)]
pub struct Forecast {
    pub effects: Vec<ConfigurationEffect>,
    /// Whether the search ended before it had looked at every user.
    pub is_partial: bool,
}

impl ConfigurationEffect {
    fn for_configuration(configuration: &Value) -> Self {
        let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(configuration, field).to_owned());
        ConfigurationEffect { namespace, name, ..ConfigurationEffect::default() }
    }

    fn set_conflicts(&mut self, found: Conflicts) {
        self.conflicts = found.list;
        self.is_partial = found.is_partial;
    }

    /// Whether the write has no effect to warn of on this configuration.
    pub fn is_empty(&self) -> bool {
        let removes_nothing =
            self.removals.is_empty() && self.removals_after_moving_pins.is_empty() && self.undecided.is_empty();
        removes_nothing && self.switch.is_none() && self.conflicts.is_empty() && self.new_fault.is_none()
    }
}

impl Removal {
    fn of(listed: Listed<'_>, rendered: &HashMap<[String; 3], &Value>, [before, after]: [State<'_>; 2]) -> Self {
        let rendered = rendered.get(&listed.object.identity()).copied();
        let is_retained = retention::is_retained(&listed, rendered, before, after);
        Removal { exists: listed.presence == Presence::Certain, object: listed.object, is_retained }
    }
}

impl Forecast {
    /// Whether the search was complete and found no effect to warn of.
    pub fn is_empty(&self) -> bool {
        self.effects.is_empty() && !self.is_partial
    }
}

impl From<ConfigurationEffect> for Forecast {
    fn from(effect: ConfigurationEffect) -> Self {
        let is_partial = effect.is_partial;
        let effects = if effect.is_empty() { Vec::new() } else { vec![effect] };
        Forecast { effects, is_partial }
    }
}

/// Whether the controller has made any object for the configuration.
pub fn is_running(configuration: &Value) -> bool {
    listed(configuration).next().is_some() || is_truncated(configuration)
}

/// Forecasts a create or update of a configuration. It renders, so it is not for an async thread.
///
/// `candidates` names the configurations that may render the same objects. None of them is rendered after the deadline.
/// The configuration itself always is, so load never hides a deletion.
pub fn of_configuration(
    (old, new): (Option<&Value>, &Value),
    candidates: &BTreeSet<String>,
    library: &dyn Library,
    kinds: &dyn Kinds,
    deadline: Instant,
) -> ConfigurationEffect {
    let new = in_storage_version(new);
    let after = render::render(&new, library, kinds, &EmptyLiveState);
    let mut effect = ConfigurationEffect::for_configuration(&new);
    // Every candidate was written earlier, so it wins. `compare` drops the conflicts that existed before this write.
    effect.set_conflicts(name_conflicts::conflicts(&new, &after, candidates, (library, kinds), |_| true, deadline));
    if let Some(old) = old.map(in_storage_version) {
        let states = [&*old, &*new].map(|configuration| State { configuration, library });
        compare(states, &after, kinds, &mut effect);
        if old.get("spec") != new.get("spec") {
            effect.undecided = objects_of_unresolved_instances(&old, &after);
        }
    }
    effect
}

/// Forecasts the removals when several objects are written together. Each array holds the state before the writes and the
/// state after them, and the configurations are in their storage version.
pub fn of_set([old, new]: [&Value; 2], [before, after]: [&dyn Library; 2], kinds: &dyn Kinds) -> ConfigurationEffect {
    let mut effect = ConfigurationEffect::for_configuration(new);
    let states = [State { configuration: old, library: before }, State { configuration: new, library: after }];
    compare(states, &render::render(new, after, kinds, &EmptyLiveState), kinds, &mut effect);
    effect
}

/// Returns the objects that are not retained, of the instances that cannot be rendered. In a dry run of a file, that
/// includes an instance whose new component or revision comes with the file.
fn objects_of_unresolved_instances(stored: &Value, after: &Rendering) -> Vec<Reference> {
    let unresolved = after.instances.iter().filter(|instance| instance.workload.objects.is_empty());
    let unresolved: HashSet<&str> = unresolved.map(|instance| instance.name.as_str()).collect();
    let is_undecided = |each: &Listed<'_>| {
        each.presence == Presence::Certain
            && !each.is_retained
            && each.instance.is_some_and(|instance| unresolved.contains(instance))
    };
    listed(stored).filter(is_undecided).map(|each| each.object).collect()
}

/// Forecasts the delete of a configuration. With `orphans`, the garbage collector keeps all of its objects.
pub fn of_deleted_configuration(
    old: &Value,
    orphans: bool,
    library: &dyn Library,
    kinds: &dyn Kinds,
) -> ConfigurationEffect {
    let old = in_storage_version(old);
    let before = render::render(&old, library, kinds, &EmptyLiveState);
    let rendered = by_identity(&before);
    let mut effect = ConfigurationEffect::for_configuration(&old);
    let state = State { configuration: &old, library };
    for each in listed_or_omitted(&old, &before) {
        let removal = Removal::of(each, &rendered, [state, state]);
        effect.removals.push(Removal { is_retained: removal.is_retained || orphans, ..removal });
    }
    effect
}

/// Checks cheaply whether the write of a component or a definition may change the objects of its users. If this is
/// false, [`of_dependency`] finds nothing.
pub fn may_affect_users(change: Change<'_>, library: &dyn Library, kinds: &dyn Kinds) -> bool {
    if change.is_of_component()
        && let Some(old) = change.old
        && let Some(new) = change.new
        && is_same_outside_inner_fields(&old["spec"], &new["spec"])
    {
        return false;
    }
    change.users(library, kinds).next().is_some()
}

/// Forecasts the write or delete of a component or a definition. It renders, so it is not for an async thread.
pub fn of_dependency(
    change: Change<'_>,
    (library, index): (&dyn Library, &dyn Index),
    kinds: &dyn Kinds,
    budget: &mut Budget,
    deadline: Instant,
) -> Forecast {
    let changed = change.applied_to(library);
    let mut forecast = Forecast::default();
    for user in change.users(library, kinds) {
        if forecast.effects.len() >= MAX_EFFECTS || Instant::now() >= deadline {
            forecast.is_partial = true;
            break;
        }
        let Ok(effect) = of_user(&user, change, [library, &changed], index, kinds, budget, deadline) else {
            forecast.is_partial = true;
            break;
        };
        forecast.is_partial |= effect.is_partial;
        if !effect.is_empty() {
            forecast.effects.push(effect);
        }
    }
    forecast
}

fn of_user(
    user: &Value,
    change: Change<'_>,
    [library, changed]: [&dyn Library; 2],
    index: &dyn Index,
    kinds: &dyn Kinds,
    budget: &mut Budget,
    deadline: Instant,
) -> Result<ConfigurationEffect, Exhausted> {
    let mut effect = ConfigurationEffect::for_configuration(user);
    if !change.is_of_component() && !is_running(user) {
        return Ok(effect);
    }
    // The renderer has a budget of its own, so the cost of resolving is also what bounds the rendering of many users.
    let (resolved, _) = resolve::resolve(user, changed, kinds, budget)?;
    let mut candidates = BTreeSet::new();
    if change.is_of_component() {
        effect.switch = switch(user, &resolved, change, [library, changed]);
        candidates = name_conflicts::conflict_candidates(user, &resolved, changed, index);
    }
    if candidates.is_empty() && !is_running(user) {
        return Ok(effect);
    }
    let after = render::render(user, changed, kinds, &EmptyLiveState);
    let remarks = after.remarks_beyond_resolving();
    if !remarks.is_empty() {
        let earlier = render::render(user, library, kinds, &EmptyLiveState).remarks_beyond_resolving();
        effect.new_fault = remarks.difference(&earlier).next().cloned();
    }
    // Two users of one component may get the same object at once. Only the newer one is reported as failing.
    let comes_first =
        |candidate: &Value| creation_order(candidate) < creation_order(user) || !uses(candidate, change.name());
    effect.set_conflicts(name_conflicts::conflicts(user, &after, &candidates, (changed, kinds), comes_first, deadline));
    let states = [library, changed].map(|library| State { configuration: user, library });
    compare(states, &after, kinds, &mut effect);
    if change.is_of_component()
        && change.new.is_some()
        && let Some(following) = without_pins(user, &resolved, change.name())
    {
        let after = render::render(&following, changed, kinds, &EmptyLiveState);
        let mut if_moved = ConfigurationEffect::default();
        let states = [library, changed].map(|library| State { configuration: &following, library });
        compare(states, &after, kinds, &mut if_moved);
        let at_once: HashSet<&Reference> = effect.removals.iter().map(|removal| &removal.object).collect();
        if_moved.removals.retain(|removal| !at_once.contains(&removal.object));
        effect.removals_after_moving_pins = if_moved.removals;
    }
    Ok(effect)
}

/// Returns the configuration as it would be if every instance that pins a revision of `component` followed that
/// component, or `None` if no instance pins one.
fn without_pins(configuration: &Value, resolved: &ResolvedConfiguration, component: &str) -> Option<Value> {
    let is_pinned = |instance: &resolve::Instance| instance.pin.is_some() && instance.component_name == component;
    if !resolved.instances.iter().any(is_pinned) {
        return None;
    }
    let mut following = configuration.clone();
    let entries = following.pointer_mut("/spec/components")?.as_array_mut()?;
    for (entry, instance) in entries.iter_mut().zip(&resolved.instances) {
        metadata::set_field(entry, "instanceName", Some(instance.name.as_str().into()));
        if is_pinned(instance) {
            metadata::set_field(entry, "revisionName", None);
            metadata::set_field(entry, "componentName", Some(component.into()));
        }
    }
    Some(following)
}

fn uses(configuration: &Value, component: &str) -> bool {
    resolve::mentions(configuration).contains(&resolve::mentions::component(component))
}

fn switch(
    user: &Value,
    after: &ResolvedConfiguration,
    change: Change<'_>,
    libraries: [&dyn Library; 2],
) -> Option<Switch> {
    if change.old.is_some() && change.new.is_some() {
        return None;
    }
    let describe = |component: &Value| {
        let [namespace, name] = ["namespace", "name"].map(|field| metadata::text(component, field));
        format!("{} {namespace}/{name}", kind_of(component))
    };
    let namespace = metadata::text(user, "namespace");
    let [from, to] = libraries.map(|library| component_named(change.name(), namespace, library).as_ref().map(describe));
    let from = from?;
    let to = to?;
    if from == to {
        return None;
    }
    // An instance that pins a revision may keep its old component.
    let instances = after.instances.iter().filter(|instance| instance.component_name == change.name());
    let mut components = instances.filter_map(|instance| instance.component.as_deref());
    components.any(|component| describe(component) == to).then_some(Switch { from, to })
}

/// Adds the removals to `effect`, and drops the conflicts that the configuration had before the write. `states` holds
/// the state before the write and the state after it.
fn compare(states: [State<'_>; 2], after: &Rendering, kinds: &dyn Kinds, effect: &mut ConfigurationEffect) {
    let stored = states[0].configuration;
    let wanted = by_identity(after);
    let blocked = Blocked::of(after);
    let is_dropped = |each: &Listed<'_>| {
        after.faults.is_empty() && !blocked.covers(each) && !wanted.contains_key(&each.object.identity())
    };
    if effect.conflicts.is_empty() && !is_truncated(stored) && !listed(stored).any(|each| is_dropped(&each)) {
        return;
    }

    let before = render::render(stored, states[0].library, kinds, &EmptyLiveState);
    let had = by_identity(&before);
    effect.conflicts.retain(|conflict| !had.contains_key(&conflict.object.identity()));
    effect.is_deferred = after.is_unresolved();
    // An object that an earlier write dropped is reported only if this write lets the controller prune it.
    let resumes_pruning = before.is_unresolved() && !after.is_unresolved();
    let blocked_before = Blocked::of(&before);
    let is_newly_dropped =
        |each: &Listed<'_>| resumes_pruning || blocked_before.covers(each) || had.contains_key(&each.object.identity());
    let dropped = listed_or_omitted(stored, &before).into_iter().filter(is_dropped).filter(is_newly_dropped);
    effect.removals = dropped.map(|each| Removal::of(each, &had, states)).collect();
}

/// The instances and scopes that cannot be rendered in full. Their future objects are not known, so the controller
/// keeps their current ones.
struct Blocked<'a> {
    instances: HashSet<&'a str>,
    has_scope: bool,
}

impl<'a> Blocked<'a> {
    fn of(rendering: &'a Rendering) -> Self {
        let is_blocked = |instance: &&render::Instance| {
            instance.parts().any(|part| part.objects.is_empty() && part.obstacle.is_some())
        };
        Blocked {
            instances: rendering.instances.iter().filter(is_blocked).map(|instance| instance.name.as_str()).collect(),
            has_scope: rendering.scopes.iter().any(|scope| scope.obstacle.is_some()),
        }
    }

    fn covers(&self, listed: &Listed<'_>) -> bool {
        listed.instance.map_or(self.has_scope, |name| self.instances.contains(name))
    }
}

fn by_identity(rendering: &Rendering) -> HashMap<[String; 3], &Value> {
    rendering.objects().map(|object| (Reference::to(object).identity(), object)).collect()
}

fn is_same_outside_inner_fields(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let outer = |(name, _): &(&String, &Value)| !INNER_FIELDS.contains(&name.as_str());
            old.iter().filter(outer).count() == new.iter().filter(outer).count()
                && old
                    .iter()
                    .filter(outer)
                    .all(|(name, old)| new.get(name).is_some_and(|new| is_same_outside_inner_fields(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same_outside_inner_fields(old, new))
        }
        _ => old == new,
    }
}
