//! `capabilities`: an object for each definition of the platform namespaces.

use std::sync::Arc;

use apiserver::storage::Freshness;
use apiserver::views::{RowSource, Rows, View, ViewDeclaration};
use machinery::encoded::{self, Encoded, Revision};
use machinery::field::shorten;
use machinery::metadata::set_field;
use machinery::resource::{Cell, Column, Subresource};
use machinery::schema::{Schema, SchemaError};
use machinery::status::ApiError;
use oam::columns::{self, integer, text, wide};
use oam::resolve::{self, Role};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::counts::{Counter, Counts};
use super::naming::{named, prefix};
use super::sanitize::printable;
use super::{GROUP, Reader, api_version, off_thread, original_schema};

const KIND: &str = "Capability";
const MAX_SUMMARY_BYTES: usize = 1 << 10;

/// A Capability is a workload type, trait, scope, policy, workflow step or service package that the platform offers to every namespace. Its
/// name is that of a resource in this group: `kubectl explain NAME.spec` shows the properties that it
/// takes, and `kubectl get NAME` its uses. It is read-only, and follows its definition.
#[derive(JsonSchema, Serialize)]
struct Capability {
    /// What the definition says.
    spec: Spec,
    /// How much the capability is used.
    status: Status,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// `workload`, `trait`, `scope`, `policy`, `step` or `service`.
    role: &'static str,
    /// The object that defines the capability.
    definition: Definition,
    /// What the definition's annotations say it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// The type that it defines, as GROUP/VERSION.KIND.
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<String>,
    /// The resource that it points at, as PLURAL.GROUP.
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<String>,
    /// The workloads to which a trait may be attached, or `*` for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    applies_to: Option<Vec<String>>,
    /// The traits that may not be attached to the same workload as this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    conflicts_with: Option<Vec<String>>,
}

#[derive(JsonSchema, Serialize)]
struct Definition {
    /// Its kind, such as `Trait`, `TraitDefinition` or `ServicePackage`.
    kind: &'static str,
    /// The platform namespace that holds it.
    namespace: String,
    /// Its name.
    name: String,
}

#[derive(JsonSchema, Serialize)]
struct Status {
    /// The number of uses in all namespaces. In a large cluster it lags, and is absent until the first
    /// count has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    uses: Option<i64>,
}

const COLUMNS: &[Column] = &[
    text("Kind", "The kind of the definition.", Cell::At("/spec/definition/kind")),
    text("Applies-To", "The workloads that may have the trait.", Cell::Computed(applies_to_cell)),
    text(
        "Conflicts",
        "The traits that it cannot be used with.",
        Cell::Computed(|object| columns::list(machinery::json::items(object, "/spec/conflictsWith"))),
    ),
    integer("Uses", "The number of uses in all namespaces.", Cell::At("/status/uses")),
    text("Description", "The first sentence of what it is for.", Cell::Computed(description_cell)),
    wide(text("Defined-In", "The namespace of the definition.", Cell::At("/spec/definition/namespace"))),
    wide(text("Definition", "The name of the definition.", Cell::At("/spec/definition/name"))),
];

fn applies_to_cell(object: &Value) -> Value {
    let types = machinery::json::items(object, "/spec/appliesTo").iter().filter_map(Value::as_str);
    let short: Vec<Value> = types.map(|name| name.trim_start_matches("core.oam.dev/v1alpha1.").into()).collect();
    columns::list(&short)
}

fn description_cell(object: &Value) -> Value {
    let line = object.pointer("/spec/description").and_then(Value::as_str).and_then(|text| text.lines().next());
    line.and_then(|line| line.split_inclusive(". ").next()).map(|sentence| shorten(sentence.trim_end())).into()
}

/// Returns a capability's description, in a form that is safe to publish.
pub fn summary(capability: &resolve::Capability) -> String {
    printable(&capability.description, MAX_SUMMARY_BYTES)
}

pub fn view(reader: Reader, stop: CancellationToken) -> Result<Arc<View>, SchemaError> {
    let declaration = ViewDeclaration {
        group: GROUP,
        plural: "capabilities",
        singular: "capability",
        kind: KIND,
        namespaced: false,
        is_permanent: true,
        schema: &Schema::of_kind::<Capability>()?,
        columns: COLUMNS,
        metric_name: "capabilities",
    };
    Ok(View::new(declaration, Capabilities { reader, counter: Counter::new(stop) }))
}

struct Capabilities {
    reader: Reader,
    counter: Counter,
}

#[async_trait::async_trait]
impl RowSource for Capabilities {
    async fn rows(&self, _: Option<&str>, freshness: Freshness) -> Result<Rows, ApiError> {
        let (snapshot, found) = self.reader.state(freshness).await?;
        let counts = self.counter.counts(snapshot.clone(), found).await;
        let work = move || {
            let capabilities = snapshot.platform_capabilities();
            let revision = snapshot.revision();
            let objects =
                named(capabilities).into_iter().map(|(each, names)| object(&each, &names.plural, &counts, revision));
            Ok(Rows::new(revision, objects.collect::<Result<_, ApiError>>()?))
        };
        off_thread(work).await?
    }

    fn subresources(&self) -> &'static [Subresource] {
        &[original_schema::SUBRESOURCE]
    }

    async fn subresource(&self, _: &str, key: &encoded::Key, freshness: Freshness) -> Result<Option<Value>, ApiError> {
        let (snapshot, found) = self.reader.state(freshness).await?;
        let key = key.clone();
        off_thread(move || {
            let mut all = named(snapshot.platform_capabilities()).into_iter();
            let (capability, names) = all.find(|(_, names)| encoded::key("", &names.plural) == key)?;
            Some(original_schema::of(&names.plural, &capability, &snapshot, &found))
        })
        .await
    }
}

fn object(
    from: &resolve::Capability,
    name: &str,
    counts: &Counts,
    revision: Revision,
) -> Result<Arc<Encoded>, ApiError> {
    let applies_to = if from.applies_to.is_empty() { vec!["*".to_owned()] } else { from.applies_to.clone() };
    let spec = Spec {
        role: prefix(from.role),
        definition: Definition {
            kind: from.kind.name(),
            namespace: from.namespace.clone(),
            name: from.object_name().to_owned(),
        },
        description: Some(summary(from)).filter(|text| !text.is_empty()),
        r#type: from.type_name.as_ref().map(ToString::to_string),
        resource: from.resource.clone(),
        applies_to: (from.role == Role::Trait).then_some(applies_to),
        conflicts_with: Some(from.conflicts_with.clone()).filter(|names| !names.is_empty()),
    };
    let mut metadata = json!({"name": name, "creationTimestamp": from.created});
    set_field(&mut metadata, "labels", from.labels.iter().next().map(|_| from.labels.iter().collect()));
    let mut object = json!(Capability { spec, status: Status { uses: counts.of(from) } });
    for (field, value) in [("apiVersion", api_version().into()), ("kind", KIND.into()), ("metadata", metadata)] {
        set_field(&mut object, field, Some(value));
    }
    Ok(Arc::new(Encoded::from_value(encoded::key("", name), revision, object)?))
}
