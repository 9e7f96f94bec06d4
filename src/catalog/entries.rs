//! A view for each capability. A view is rebuilt only when what it shows has changed.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::json_schema::JsonSchema;
use machinery::schema::Schema;
use oam::resolve::{Capability, Declaration, Role};

use super::names::Names;
use super::naming::{MAX_RESOURCES, Naming, address};
use super::sanitize::{Sanitized, anything, sanitize};

/// The limit on all schemas together. kube-apiserver holds several copies, and `kubectl explain` reads them all.
const MAX_TOTAL_SCHEMA_BYTES: usize = 16 << 20;

/// All that a view is made from.
struct Plan {
    capability: Arc<Capability>,
    names: Arc<Names>,
    source: Option<JsonSchema>,
    /// The size of the sanitised schema.
    bytes: usize,
    has_room: bool,
}

pub struct Entries<View> {
    naming: Naming,
    /// The views by their capability's address. The map is `None` before the first update.
    made: Option<HashMap<usize, (Plan, Arc<View>)>>,
}

impl<View> Entries<View> {
    pub fn new() -> Self {
        Entries { naming: Naming::default(), made: None }
    }

    /// Returns the views of these capabilities, or `None` if they are the same as last time.
    pub fn update(
        &mut self,
        capabilities: Vec<Arc<Capability>>,
        source: impl Fn(&Capability) -> Option<JsonSchema>,
        make: impl Fn(&Arc<Capability>, &Names, Schema) -> Arc<View>,
    ) -> Option<Vec<Arc<View>>> {
        let total = capabilities.len();
        let mut is_changed = self.made.is_none();
        let mut last = self.made.take().unwrap_or_default();
        let plans = self.naming.update(capabilities).cloned().map(|(capability, names)| {
            let mut plan = Plan { source: source(&capability), capability, names, bytes: 0, has_room: false };
            plan.bytes = match last.get(&address(&plan.capability)) {
                Some((earlier, _)) if earlier.has_the_source_of(&plan) => earlier.bytes,
                _ => plan.sanitized().bytes,
            };
            plan
        });
        let mut plans: Vec<Plan> = plans.collect();
        if plans.iter().map(|plan| plan.bytes).sum::<usize>() > MAX_TOTAL_SCHEMA_BYTES {
            // The smallest schemas get room first, so that only a few large ones are left out.
            plans.sort_by(|left, right| (left.bytes, &left.names.plural).cmp(&(right.bytes, &right.names.plural)));
        }

        let mut made = HashMap::with_capacity(plans.len());
        let mut bytes = 0;
        for mut plan in plans {
            bytes += plan.bytes;
            plan.has_room = plan.bytes == 0 || bytes <= MAX_TOTAL_SCHEMA_BYTES;
            let address = address(&plan.capability);
            let kept = last.remove(&address).filter(|(earlier, _)| {
                earlier.has_the_source_of(&plan) && (&earlier.names, earlier.has_room) == (&plan.names, plan.has_room)
            });
            is_changed |= kept.is_none();
            let view = kept.map_or_else(|| make(&plan.capability, &plan.names, plan.spec()), |(_, view)| view);
            made.insert(address, (plan, view));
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

    fn has_the_source_of(&self, other: &Plan) -> bool {
        // A plan keeps its source's document alive, so an equal address means the same schema.
        let place = |plan: &Plan| plan.source.as_ref().map(|source| std::ptr::from_ref(source.value()));
        place(self) == place(other)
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
            (None, _) if self.capability.role == Role::Service => "Its ServicePackage has no schema.",
            (None, _) => "It declares no properties, so any are accepted.",
        };
        Sanitized { schema: anything(why_not), bytes: 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use machinery::kinds::KnownKinds;
    use serde_json::{Value, json};

    use super::*;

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
}
