//! Application.

use std::collections::BTreeMap;

use machinery::field::{Faults, Node};
use machinery::metadata;
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::AnyObject;
use schemars::JsonSchema;
use serde_json::Value;

use super::application_status::Status;
use super::{annotation, annotation_path};
use crate::columns::{self, boolean, text};
use crate::common::workflow::{self, Exchange, Mode, Step};
use crate::vela::{FINALIZER, ORPHAN_FINALIZER};
use crate::{V1BETA1, check};

/// The annotation that makes a type such as `worker@v1` follow the latest matching revision.
pub const AUTO_UPDATE: &str = "app.oam.dev/autoUpdate";
/// The annotation that names the version of an Application that its workflow runs for.
pub const PUBLISH_VERSION: &str = "app.oam.dev/publishVersion";

/// An Application is what KubeVela deploys: components with their traits, the policies that govern
/// them all, and the workflow that delivers them.
#[derive(JsonSchema)]
struct Application {
    /// What to deploy, and how.
    spec: Option<Spec>,
    /// What KubeVela has done with the application.
    status: Option<Status>,
}

#[derive(JsonSchema)]
struct Spec {
    /// The parts of the application. Names are unique.
    components: Vec<Component>,
    /// Rules for the whole application, such as where it runs.
    policies: Option<Vec<Policy>>,
    /// The steps that deliver the application. Left out, KubeVela works them out.
    workflow: Option<Workflow>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Component {
    /// Identifies the component within the application.
    name: String,
    /// The name of a ComponentDefinition, with `@vN` to pin one of its revisions.
    r#type: String,
    /// Values for the definition's `parameter`. `kubectl explain workload-TYPE.spec` lists them.
    properties: Option<AnyObject>,
    /// Operational features to add, in the order in which they are applied.
    traits: Option<Vec<Trait>>,
    /// The components that must be healthy before this one is deployed.
    depends_on: Option<Vec<String>>,
    #[serde(flatten)]
    exchange: Exchange,
    /// The scopes to join: for the name of each ScopeDefinition, the name of a scope.
    scopes: Option<BTreeMap<String, String>>,
    /// A name for the component's revision, in place of a generated one.
    external_revision: Option<String>,
}

#[derive(JsonSchema)]
struct Trait {
    /// The name of a TraitDefinition, with `@vN` to pin one of its revisions.
    r#type: String,
    /// Values for the definition's `parameter`. `kubectl explain trait-TYPE.spec` lists them.
    properties: Option<AnyObject>,
}

#[derive(JsonSchema)]
struct Policy {
    /// The name by which workflow steps refer to the policy.
    name: Option<String>,
    /// The name of a PolicyDefinition, or of a policy that is built into KubeVela.
    r#type: String,
    /// Values for the definition's `parameter`. `kubectl explain policy-TYPE.spec` lists them.
    properties: Option<AnyObject>,
}

#[derive(JsonSchema)]
struct Workflow {
    /// The name of a Workflow in this namespace, to run in place of `steps`.
    r#ref: Option<String>,
    /// Whether steps run one after another or side by side.
    mode: Option<Mode>,
    /// What to do. Unnamed steps become `step-0`, `step-1` and so on.
    steps: Option<Vec<Step>>,
}

const COLUMNS: &[Column] = &[
    text("COMPONENT", "The name of the first component.", Cell::First("/spec/components", "name")),
    text("TYPE", "The type of the first component.", Cell::First("/spec/components", "type")),
    text("PHASE", "How far the delivery has come.", Cell::At("/status/status")),
    boolean("HEALTHY", "Whether the first component is healthy.", Cell::First("/status/services", "healthy")),
    text("STATUS", "The first message from a component.", Cell::First("/status/services", "message")),
    columns::AGE,
];

/// Declares the Application resource.
pub fn resource() -> Result<Resource, SchemaError> {
    let mut version = crate::version::<Application>(V1BETA1, COLUMNS, validate)?;
    version.strategy.prepare = prepare;
    version.strategy.annotations = &[AUTO_UPDATE, PUBLISH_VERSION];
    let resource = crate::resource("Application", "applications", &["app", "velaapp"], version);
    Ok(Resource { computed_subresources: crate::RENDERED, ..resource })
}

fn prepare(object: &mut Value) {
    workflow::name_steps(object, "/spec/workflow/steps");
    // The garbage collector removes `orphan` without waiting for the controller, which would then delete the objects.
    let mut finalizers = Vec::from_iter(metadata::finalizers(object).map(str::to_owned));
    let has = |name: &str| finalizers.iter().any(|own| own == name);
    if has("orphan") && has(FINALIZER) && !has(ORPHAN_FINALIZER) {
        finalizers.push(ORPHAN_FINALIZER.to_owned());
        metadata::set_finalizers(object, finalizers);
    }
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    // KubeVela removes its finalizer with an update that may rewrite the spec in an equivalent form.
    if metadata::is_deleting(object.value) {
        return;
    }
    if annotation(object.value, AUTO_UPDATE) == Some("true") && annotation(object.value, PUBLISH_VERSION).is_some() {
        let why = format_args!("may not be \"true\" together with the annotation {PUBLISH_VERSION}");
        faults.forbidden(annotation_path(AUTO_UPDATE), why);
    }
    let spec = object.field("spec");
    check::unique_names(spec.field("components"), "name", |_| None, faults);
    let workflow = spec.field("workflow");
    let steps = workflow.field("steps");
    if check::is_given(workflow.field("ref")) && steps.items().next().is_some() {
        faults.forbidden(steps.path, "may not be set together with ref");
    }
    workflow::validate_steps(steps, faults);
}
