//! `trait-NAME`, `workload-NAME` and the like: a resource whose objects are one capability's uses.

use std::collections::HashMap;
use std::sync::Arc;

use apiserver::storage::Freshness;
use apiserver::views::{RowSource, Rows, View, ViewDeclaration};
use machinery::encoded::{self, Encoded, Revision};
use machinery::field::quote;
use machinery::json::kind_of;
use machinery::metadata::{self, set_field};
use machinery::resource::{Cell, Column};
use machinery::schema::{Schema, SchemaError, Shape};
use machinery::status::ApiError;
use oam::columns::{text, wide};
use oam::resolve::{APPLICATION, Capability, Role, Use};
use schemars::JsonSchema;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::capabilities::summary;
use super::names::{self, Names};
use super::sanitize::sentences;
use super::{GROUP, Reader, api_version};

/// How many lists are computed at once: across all namespaces, and in one namespace. The two have separate limits,
/// because a list across all namespaces can take long and must not keep the others waiting.
const CONCURRENT_LISTS: [usize; 2] = [2, 8];
const MAX_LIST_BYTES: usize = 128 << 20;
/// Once a list is this large, uses are listed without their spec: one large component may have thousands.
const MAX_BYTES_WITH_SPECS: usize = 32 << 20;
const SPEC_OMITTED: &str = "catalog.oam.dev/spec-omitted";

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "it exists only for its schema")]
struct Declaration {
    /// Where the capability is used.
    used_by: UsedBy,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists only for its schema")]
struct UsedBy {
    /// The ApplicationConfiguration, Application or ServiceInstance, which is in the same namespace. Edit that to change this use.
    configuration: String,
    /// `Application` or `ServiceInstance`. Absent for an ApplicationConfiguration.
    kind: Option<String>,
    /// The instance of a component. Absent for a policy, a step, or a scope that the configuration creates.
    instance: Option<String>,
    /// The component that the instance is made from.
    component: Option<String>,
    /// The name of the scope, policy or step, or the one that the configuration gives to the trait.
    name: Option<String>,
}

const CONFIGURATION: Column =
    text("Configuration", "The configuration or Application that has the use.", Cell::At("/usedBy/configuration"));
const INSTANCE: Column = text("Instance", "The instance of a component.", Cell::At("/usedBy/instance"));
const COMPONENT: Column = text("Component", "What the instance is made from.", Cell::At("/usedBy/component"));
const SCOPE: Column = text("Scope", "The name of the scope.", Cell::At("/usedBy/name"));
const POLICY: Column = text("Policy", "The name of the policy.", Cell::At("/usedBy/name"));
const STEP: Column = text("Step", "The name of the step.", Cell::At("/usedBy/name"));
const SPEC: Column = wide(text("Spec", "What the use sets.", Cell::Computed(spec_cell)));

fn spec_cell(object: &Value) -> Value {
    object.get("spec").map(quote).into()
}

/// Builds the view that lists one capability's uses.
pub struct UseViewBuilder {
    reader: Reader,
    /// The schema of a use without its `spec`, which differs for each capability.
    envelope: Schema,
    permits: [Arc<Semaphore>; 2],
}

impl UseViewBuilder {
    pub fn new(reader: Reader) -> Result<Self, SchemaError> {
        let permits = CONCURRENT_LISTS.map(|count| Arc::new(Semaphore::new(count)));
        Ok(UseViewBuilder { reader, envelope: Schema::of_kind::<Declaration>()?, permits })
    }

    pub fn view(&self, capability: &Arc<Capability>, names: &Names, mut spec: Schema) -> Arc<View> {
        let about = summary(capability);
        let Capability { role, kind, namespace, .. } = &**capability;
        let name = capability.object_name();
        let origin = format!("Each object is one use of this {role}, which the {kind} {namespace}/{name} defines");
        let mut schema = Schema { description: sentences([&about, &origin]), ..self.envelope.clone() };
        if !about.is_empty() && !spec.description.starts_with(&about) {
            spec.description = sentences([&about, &spec.description]);
        } else if spec.description.is_empty() {
            spec.description = format!("What a use of this {role} may set.");
        }
        if let Shape::Object(object) = &mut schema.shape {
            object.properties.insert("spec".to_owned(), Arc::new(spec));
        }
        let (metric_name, columns): (_, &[Column]) = match role {
            Role::Workload => ("workload-*", &[CONFIGURATION, INSTANCE, COMPONENT, SPEC]),
            Role::Trait => ("trait-*", &[CONFIGURATION, INSTANCE, COMPONENT, SPEC]),
            Role::Scope => ("scope-*", &[CONFIGURATION, SCOPE, INSTANCE, COMPONENT, SPEC]),
            Role::Policy => ("policy-*", &[CONFIGURATION, POLICY, SPEC]),
            Role::Step => ("step-*", &[CONFIGURATION, STEP, SPEC]),
            Role::Service => ("service-*", &[INSTANCE, SPEC]),
        };
        let declaration = ViewDeclaration {
            group: GROUP,
            plural: &names.plural,
            singular: &names.plural,
            kind: &names.kind,
            namespaced: true,
            is_permanent: false,
            schema: &schema,
            columns,
            metric_name,
        };
        let reader = self.reader.clone();
        let permits = self.permits.clone();
        View::new(declaration, Uses { reader, permits, capability: capability.clone(), kind: names.kind.clone() })
    }
}

struct Uses {
    reader: Reader,
    permits: [Arc<Semaphore>; 2],
    capability: Arc<Capability>,
    kind: String,
}

#[async_trait::async_trait]
impl RowSource for Uses {
    async fn rows(&self, namespace: Option<&str>, freshness: Freshness) -> Result<Rows, ApiError> {
        let [everywhere, in_one] = &self.permits;
        let permits = if namespace.is_some() { in_one } else { everywhere };
        let (snapshot, found) = self.reader.state(freshness).await?;
        let capability = self.capability.clone();
        let kind = self.kind.clone();
        let namespace = namespace.map(str::to_owned);
        let abandoned = CancellationToken::new();
        let _abandon_on_drop = abandoned.clone().drop_guard();
        let work = move || {
            let uses = snapshot
                .uses(&capability, namespace.as_deref(), &found.kinds)
                .take_while(|_| !abandoned.is_cancelled());
            rows(uses, &kind, snapshot.revision())
        };
        apiserver::with_permit(permits.clone(), work).await.map_err(ApiError::internal)?
    }
}

fn rows(uses: impl Iterator<Item = Use>, kind: &str, revision: Revision) -> Result<Rows, ApiError> {
    let mut objects = Vec::new();
    let mut bytes = 0;
    let mut repeats = HashMap::<String, usize>::new();
    for found in uses {
        let [namespace, configuration] = ["namespace", "name"].map(|field| metadata::text(&found.configuration, field));
        let own_name = found.name.as_deref().unwrap_or_default();
        // Only uses with the same identity are told apart by their order, so a name survives edits to other uses.
        let owner_kind =
            [APPLICATION, packages::instance::KIND].into_iter().find(|kind| *kind == kind_of(&found.configuration));
        let owner_kind = owner_kind.unwrap_or_default();
        let identity = json!([namespace, configuration, found.instance, own_name]).to_string() + owner_kind;
        let repeat = *repeats.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        let readable = match owner_kind {
            packages::instance::KIND => configuration.to_owned(),
            _ => format!("{configuration}-{}", if found.instance.is_empty() { own_name } else { &found.instance }),
        };
        let name = names::object_name(&readable, &format!("{identity}#{repeat}"));

        let mut own = json!({"name": name, "namespace": namespace});
        for field in ["labels", "creationTimestamp"] {
            set_field(&mut own, field, metadata::get(&found.configuration, field).cloned());
        }
        let has_room = bytes <= MAX_BYTES_WITH_SPECS;
        set_field(&mut own, "annotations", (!has_room).then(|| json!({SPEC_OMITTED: "the list is too large"})));
        let mut used_by = json!({"configuration": configuration});
        for (field, text) in [
            ("instance", found.instance.as_str()),
            ("component", &found.component),
            ("name", own_name),
            ("kind", owner_kind),
        ] {
            set_field(&mut used_by, field, (!text.is_empty()).then(|| text.into()));
        }
        let key = encoded::key(namespace, &name);
        let mut object = json!({"apiVersion": api_version(), "kind": kind, "metadata": own, "usedBy": used_by});
        set_field(
            &mut object,
            "spec",
            Some(found.properties()).filter(|properties| has_room && !properties.is_null()).cloned(),
        );

        let object = Encoded::from_value(key, revision, object)?;
        bytes += object.json().len();
        if bytes > MAX_LIST_BYTES {
            return Err(ApiError::too_large(
                "these uses are too many to list together; if they are of several namespaces, list each",
            ));
        }
        objects.push(Arc::new(object));
    }
    Ok(Rows::new(revision, objects))
}

#[cfg(test)]
mod tests {
    use oam::built_in;
    use oam::resolve::{self, FixedLibrary, Library, own_kinds};

    use super::*;

    #[test]
    fn a_large_component_with_many_instances_is_not_copied_for_each() {
        let object =
            |kind: &str, spec| json!({"kind": kind, "metadata": {"name": "a", "namespace": "ns"}, "spec": spec});
        let instances = Vec::from_iter((0..500).map(|index| json!({"name": "a", "instanceName": format!("i{index}")})));
        let objects = [
            object(
                "ComponentSchematic",
                json!({"workloadType": "core.oam.dev/v1.Server", "osType": "a".repeat(1 << 20)}),
            ),
            object("ApplicationConfiguration", json!({"components": instances})),
        ];
        let library = FixedLibrary::new(vec![], built_in::definitions("ns").unwrap().into_iter().chain(objects));
        let server = library.definitions("ns").named(Role::Workload, "server").unwrap().clone();
        let uses: Vec<Use> = resolve::uses(&server, None, &library, &own_kinds()).collect();
        assert_eq!(uses.len(), 500);
        assert!(std::ptr::eq(uses[0].properties(), uses[499].properties()));
        assert!(rows(uses.into_iter(), "Use", 1).is_ok());
    }
}
