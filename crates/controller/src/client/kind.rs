//! The kinds that the controller reads and writes.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use machinery::kinds::split_api_version;
use oam::OamKind;
use oam::render::Reference;

/// A kind in one API version.
#[derive(Clone, Debug)]
pub enum Kind {
    Oam(OamKind),
    Kubernetes(&'static Names<&'static str>),
    Discovered(Arc<Names<String>>),
}

#[derive(Debug)]
pub struct Names<S> {
    api_version: S,
    kind: S,
    plural: S,
}

macro_rules! kubernetes {
    ($api_version:literal, $kind:literal, $plural:literal) => {
        Kind::Kubernetes(&Names { api_version: $api_version, kind: $kind, plural: $plural })
    };
}

impl Kind {
    pub const ACCESS_REVIEW: Kind =
        kubernetes!("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
    pub const API_SERVICE: Kind = kubernetes!("apiregistration.k8s.io/v1", "APIService", "apiservices");
    pub const CLAIM: Kind = kubernetes!("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const CONFIG_MAP: Kind = kubernetes!("v1", "ConfigMap", "configmaps");
    pub const EVENT: Kind = kubernetes!("v1", "Event", "events");
    pub const JOB: Kind = kubernetes!("batch/v1", "Job", "jobs");
    pub const LEASE: Kind = kubernetes!("coordination.k8s.io/v1", "Lease", "leases");
    pub const POD: Kind = kubernetes!("v1", "Pod", "pods");
    pub const REPLICA_SET: Kind = kubernetes!("apps/v1", "ReplicaSet", "replicasets");
    pub const SECRET: Kind = kubernetes!("v1", "Secret", "secrets");
    pub const SERVICE: Kind = kubernetes!("v1", "Service", "services");
    pub const SERVICE_INSTANCE: Kind = kubernetes!("packages.oam.dev/v1alpha1", "ServiceInstance", "serviceinstances");
    pub const SERVICE_PACKAGE: Kind = kubernetes!("packages.oam.dev/v1alpha1", "ServicePackage", "servicepackages");
    pub const STATEFUL_SET: Kind = kubernetes!("apps/v1", "StatefulSet", "statefulsets");

    pub const APPLICATION: Kind = kubernetes!("core.oam.dev/v1beta1", "Application", "applications");
    pub const APPLICATION_REVISION: Kind =
        kubernetes!("core.oam.dev/v1beta1", "ApplicationRevision", "applicationrevisions");
    pub const RESOURCE_TRACKER: Kind = kubernetes!("core.oam.dev/v1beta1", "ResourceTracker", "resourcetrackers");
    pub const DEFINITION_REVISION: Kind =
        kubernetes!("core.oam.dev/v1beta1", "DefinitionRevision", "definitionrevisions");
    pub const COMPONENT_DEFINITION: Kind =
        kubernetes!("core.oam.dev/v1beta1", "ComponentDefinition", "componentdefinitions");
    pub const WORKLOAD_DEFINITION: Kind =
        kubernetes!("core.oam.dev/v1beta1", "WorkloadDefinition", "workloaddefinitions");
    pub const TRAIT_DEFINITION: Kind = kubernetes!("core.oam.dev/v1beta1", "TraitDefinition", "traitdefinitions");
    pub const POLICY_DEFINITION: Kind = kubernetes!("core.oam.dev/v1beta1", "PolicyDefinition", "policydefinitions");
    pub const STEP_DEFINITION: Kind =
        kubernetes!("core.oam.dev/v1beta1", "WorkflowStepDefinition", "workflowstepdefinitions");
    pub const POLICY: Kind = kubernetes!("core.oam.dev/v1alpha1", "Policy", "policies");
    pub const WORKFLOW: Kind = kubernetes!("core.oam.dev/v1alpha1", "Workflow", "workflows");
    pub const WORKFLOW_RUN: Kind = kubernetes!("core.oam.dev/v1alpha1", "WorkflowRun", "workflowruns");

    /// The Kubernetes kinds that the built-in workload types, traits and scopes render.
    const RENDERED: [Kind; 9] = [
        kubernetes!("apps/v1", "Deployment", "deployments"),
        Kind::STATEFUL_SET,
        kubernetes!("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
        Kind::JOB,
        kubernetes!("networking.k8s.io/v1", "Ingress", "ingresses"),
        kubernetes!("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"),
        Kind::CONFIG_MAP,
        Kind::CLAIM,
        Kind::SERVICE,
    ];

    pub fn discovered(api_version: &str, kind: &str, plural: &str) -> Self {
        let names = Names { api_version: api_version.to_owned(), kind: kind.to_owned(), plural: plural.to_owned() };
        Kind::Discovered(Arc::new(names))
    }

    /// Returns the kinds that are watched for as long as the controller runs.
    pub fn always_watched() -> impl Iterator<Item = Kind> {
        OamKind::ALL.into_iter().map(Kind::Oam).chain(Kind::RENDERED)
    }

    pub fn is_always_watched(object: &Reference) -> bool {
        Kind::always_watched().any(|kind| kind.is_kind_of(object))
    }

    pub fn is_kind_of(&self, object: &Reference) -> bool {
        self.api_version() == object.api_version && self.name() == object.kind
    }

    pub fn reference(&self, name: &str) -> Reference {
        Reference { api_version: self.api_version().to_owned(), kind: self.name().to_owned(), name: name.to_owned() }
    }

    pub fn api_version(&self) -> &str {
        self.names().api_version
    }

    pub fn group(&self) -> &str {
        split_api_version(self.api_version()).0
    }

    pub fn name(&self) -> &str {
        self.names().kind
    }

    pub fn plural(&self) -> &str {
        self.names().plural
    }

    fn names(&self) -> Names<&str> {
        match self {
            Kind::Oam(kind) => Names { api_version: kind.api_version(), kind: kind.name(), plural: kind.plural() },
            Kind::Kubernetes(names) => Names { ..**names },
            Kind::Discovered(names) => {
                Names { api_version: &names.api_version, kind: &names.kind, plural: &names.plural }
            }
        }
    }

    /// Kinds are compared by these names alone, so that a discovered kind equals the constant for it.
    fn identity(&self) -> (&str, &str) {
        let names = self.names();
        (names.api_version, names.kind)
    }
}

impl From<OamKind> for Kind {
    fn from(kind: OamKind) -> Self {
        Kind::Oam(kind)
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Kind {}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}
