//! A view for each capability. One is made again only when what it shows has changed.

use std::collections::HashMap;
use std::sync::Arc;

use super::names::{self, Claim, Names};
use super::sanitize::{Sanitized, anything, sanitize};
use crate::machinery::json_schema::JsonSchema;
use crate::machinery::schema::Schema;
use crate::oam::resolve::{Capability, Declaration, Role};

/// Each resource adds about 5 KiB to a document beside its schema, and every client reads discovery.
const MAX_RESOURCES: usize = 5000;
/// For all schemas together. kube-apiserver holds several copies, and `kubectl explain` reads them all.
const MAX_TOTAL_SCHEMA_BYTES: usize = 16 << 20;

pub fn prefix(role: Role) -> &'static str {
    match role {
        Role::Workload => "workload",
        Role::Trait => "trait",
        Role::Scope => "scope",
        Role::Policy => "policy",
        Role::Step => "step",
    }
}

pub fn identity(capability: &Capability) -> String {
    format!("{}/{}/{}", capability.kind, capability.namespace, capability.name)
}

/// Takes capabilities in the order of their namespaces, and gives them in the order in which they
/// get names: within a namespace the newer kind first, and then a name that needs no respelling.
pub fn named(mut capabilities: Vec<Arc<Capability>>) -> Vec<(Arc<Capability>, Names)> {
    for namespace in capabilities.chunk_by_mut(|left, right| left.namespace == right.namespace) {
        namespace.sort_by_cached_key(|each| {
            (each.is_older_kind(), each.is_for_configurations(), names::slug(&each.name) != each.name, identity(each))
        });
    }
    let claims =
        capabilities.iter().map(|each| Claim { prefix: prefix(each.role), name: &each.name, identity: identity(each) });
    let names = names::assign(&claims.collect::<Vec<_>>());
    capabilities.into_iter().zip(names).collect()
}

/// All that a view is made from.
struct Plan {
    capability: Arc<Capability>,
    names: Names,
    source: Option<JsonSchema>,
    /// Of the sanitised schema.
    bytes: usize,
    has_room: bool,
}

pub struct Entries<View> {
    /// By the capability's identity. `None` before the first update.
    made: Option<HashMap<String, (Plan, Arc<View>)>>,
}

impl<View> Entries<View> {
    pub fn new() -> Self {
        Entries { made: None }
    }

    /// The views of these capabilities, or `None` if they are the same as last time.
    pub fn update(
        &mut self,
        capabilities: Vec<Arc<Capability>>,
        source: impl Fn(&Capability) -> Option<JsonSchema>,
        make: impl Fn(&Arc<Capability>, &Names, Schema) -> Arc<View>,
    ) -> Option<Vec<Arc<View>>> {
        let total = capabilities.len();
        let mut is_changed = self.made.is_none();
        let mut last = self.made.take().unwrap_or_default();
        let plans = named(capabilities).into_iter().take(MAX_RESOURCES).map(|(capability, names)| {
            let mut plan = Plan { source: source(&capability), capability, names, bytes: 0, has_room: false };
            plan.bytes = match last.get(&identity(&plan.capability)) {
                Some((earlier, _)) if earlier.has_the_inputs_of(&plan) => earlier.bytes,
                _ => plan.sanitized().bytes,
            };
            plan
        });
        let mut plans: Vec<Plan> = plans.collect();
        // The smallest first, so that it is the few large schemas that go without.
        plans.sort_by_key(|plan| plan.bytes);

        let (mut made, mut bytes) = (HashMap::new(), 0);
        for mut plan in plans {
            bytes += plan.bytes;
            plan.has_room = plan.bytes == 0 || bytes <= MAX_TOTAL_SCHEMA_BYTES;
            let identity = identity(&plan.capability);
            let kept = last.remove(&identity).filter(|(earlier, _)| {
                earlier.has_the_inputs_of(&plan) && (&earlier.names, earlier.has_room) == (&plan.names, plan.has_room)
            });
            is_changed |= kept.is_none();
            let view = kept.map_or_else(|| make(&plan.capability, &plan.names, plan.spec()), |(_, view)| view);
            made.insert(identity, (plan, view));
        }
        let views = made.values().map(|(_, view)| view.clone()).collect();
        self.made = Some(made);
        is_changed |= !last.is_empty();
        if is_changed && total > MAX_RESOURCES {
            tracing::warn!(total, limit = MAX_RESOURCES, "some capabilities have no resource in the catalog");
        }
        is_changed.then_some(views)
    }
}

impl Plan {
    fn spec(&self) -> Schema {
        match self.has_room {
            true => self.sanitized().schema,
            false => anything("Its schema is not shown, because the catalog's schemas are too large together."),
        }
    }

    fn has_the_inputs_of(&self, other: &Plan) -> bool {
        // A plan keeps its source's document alive, so an equal address means the same schema.
        let place = |plan: &Plan| plan.source.as_ref().map(|source| std::ptr::from_ref(source.value()));
        Arc::ptr_eq(&self.capability, &other.capability) && place(self) == place(other)
    }

    fn sanitized(&self) -> Sanitized {
        let why_not = match (&self.source, &self.capability.declaration) {
            (Some(source), _) => return sanitize(source.value(), &|reference| source.follow(reference)),
            (None, Declaration::Resource) => {
                "The cluster publishes no schema for the spec of the kind that it points at."
            }
            (None, Declaration::Template(template)) if template.pin().is_none_or(|done| done.parameter.is_err()) => {
                "Its properties are declared in a template, and are not shown here."
            }
            (None, _) => "It declares no properties, so any are accepted.",
        };
        Sanitized { schema: anything(why_not), bytes: 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use serde_json::{Value, json};

    use super::*;
    use crate::machinery::kinds::KnownKinds;

    /// A trait whose schema takes about `kibibytes`.
    fn capability(kind: &str, namespace: &str, name: &str, kibibytes: usize) -> Arc<Capability> {
        let fields: Value = (0..kibibytes).map(|index| (index.to_string(), json!({"$ref": "#/text"}))).collect();
        let schema = json!({"text": {"description": "x".repeat(900)}, "properties": fields});
        let metadata = json!({"namespace": namespace, "name": name});
        let object = json!({"kind": kind, "metadata": metadata, "spec": {"properties": schema.to_string()}});
        Arc::new(Capability::read(&object).unwrap())
    }

    /// The views that had to be made, as their plurals, marked with `!` if they show no fields.
    fn update(entries: &mut Entries<()>, capabilities: &[Arc<Capability>]) -> Option<Vec<String>> {
        let made = RefCell::new(Vec::new());
        let make = |_: &Arc<Capability>, names: &Names, spec: Schema| {
            made.borrow_mut().push(format!("{}{}", names.plural, if spec.property("0").is_some() { "" } else { "!" }));
            Arc::new(())
        };
        let views = entries.update(capabilities.to_vec(), |each| each.schema(&KnownKinds::default()), make)?;
        assert_eq!(views.len(), capabilities.len());
        Some(made.into_inner())
    }

    #[test]
    fn a_change_to_one_capability_makes_only_its_view_again() {
        let mut all: Vec<_> = (0..1000).map(|index| capability("Trait", "a", &index.to_string(), 1)).collect();
        let mut entries = Entries::new();
        assert_eq!(update(&mut entries, &all).unwrap().len(), 1000);
        assert_eq!(update(&mut entries, &all), None);
        all[7] = capability("Trait", "a", "7", 2);
        assert_eq!(update(&mut entries, &all).unwrap(), ["trait-7"]);
        assert!(update(&mut entries, &all[1..]).unwrap().is_empty());
    }

    #[test]
    fn past_the_total_the_largest_schemas_go_without_until_there_is_room() {
        let mut all: Vec<_> = (0..80).map(|index| capability("Trait", "a", &index.to_string(), 200)).collect();
        all.insert(0, capability("Trait", "a", "largest", 250));
        let mut entries = Entries::new();
        let made = update(&mut entries, &all).unwrap();
        assert_eq!(Vec::from_iter(made.iter().filter(|name| name.ends_with('!'))), ["trait-largest!"]);
        assert_eq!(update(&mut entries, &all[..50]).unwrap(), ["trait-largest"]);
    }

    #[test]
    fn a_name_goes_to_the_first_namespace_then_the_newer_kind_then_the_exact_spelling() {
        let holder = |claims: [(&str, &str, &str); 2]| {
            let all = named(claims.map(|(kind, namespace, name)| capability(kind, namespace, name, 0)).to_vec());
            all.iter().find(|(_, names)| names.plural == "trait-a-b").map(|(each, _)| identity(each)).unwrap()
        };
        assert_eq!(holder([("Trait", "z", "a.b"), ("TraitDefinition", "y", "a-b")]), "Trait/z/a.b");
        assert_eq!(holder([("Trait", "z", "a-b"), ("TraitDefinition", "z", "a.b")]), "TraitDefinition/z/a.b");
        assert_eq!(holder([("Trait", "z", "A-b"), ("Trait", "z", "a-b")]), "Trait/z/a-b");
    }
}
