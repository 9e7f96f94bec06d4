//! Why a workload, a trait or a scope cannot be rendered. The status repeats these messages.

use machinery::budget::Exhausted;
use machinery::field::{Diagnostic, Step, shorten};
use machinery::quantity::Quantity;

use super::{Reference, RolloutError};
use crate::field_path::SetError;
use crate::resolve::Unserved;

/// Why a part cannot be applied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// The part waits for something, so its objects may lack values.
    #[error(transparent)]
    Waiting(#[from] Wait),
    /// The part has a fault.
    #[error(transparent)]
    Failed(#[from] RenderError),
}

/// What a part waits for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Wait {
    /// The resolver did not find an object that the part refers to.
    #[error("{0}")]
    MissingReference(Box<Diagnostic>),
    #[error("its trait {0} has failed")]
    FailedTrait(String),
    #[error("waits for a value from {0}, which has no object to read")]
    InstanceWithoutObject(String),
    #[error("waits for the status of the {0} to reflect its latest change")]
    CurrentStatus(Reference),
    #[error("waits for {} of the {object}", shorten(.path))]
    Value { object: Reference, path: String },
    #[error("waits for {} of the {object} {test}", shorten(.path))]
    Condition { object: Box<Reference>, path: String, test: Test },
}

/// What a condition of a `dataOutput` or a `dataInput` asks of a field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Test {
    #[error("to be {:?}", shorten(.0))]
    Equal(String),
    #[error("not to be {:?}", shorten(.0))]
    NotEqual(String),
    #[error("to be set")]
    Set,
}

/// Why something cannot be rendered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenderError {
    /// This error ends the rendering of the whole configuration. The others fail only one part.
    #[error("rendering this takes more work than one configuration may; split it")]
    Exhausted,

    /// The resolver found a fault, which keeps its place.
    #[error("{0}")]
    Fault(Box<Diagnostic>),
    #[error("its component or one of its traits does not resolve")]
    Unresolved,
    #[error("the revision that it pins is not kept, or its component or one of its traits does not resolve")]
    UnresolvedPin,
    #[error("its type does not resolve")]
    UnresolvedScope,
    #[error("its kind is not known: {0}")]
    UnknownKind(Unserved),

    #[error("nothing here implements refName: only objects that the configuration makes are used")]
    RefName,
    #[error("nothing here installs the Helm release that its component has")]
    HelmRelease,
    #[error("its definition has a schematic that is not CUE, which nothing here runs")]
    WorkloadTemplate,
    #[error("nothing implements it: its definition has a schematic that is not CUE")]
    TraitTemplate,
    #[error("nothing implements it: it is not built in, and its definition names no kind")]
    TraitWithoutKind,
    #[error("nothing implements its type")]
    UnimplementedScope,
    #[error("nothing here implements inputStore and outputStore")]
    DataStore,

    #[error("{0}")]
    Template(Box<TemplateError>),
    #[error("a trait's patch changes the kind or the name of the {0}")]
    PatchRenames(Reference),
    #[error("more than one of its traits sets the replicas; keep one")]
    ContestedReplicas,
    #[error("its templates take a value from the instance itself, which has no objects until they have run")]
    InputFromOwnTemplates,

    #[error("the configuration already has a {0}; name one differently")]
    DuplicateObject(Reference),
    #[error("it would mount the {0}, which is not its own")]
    ForeignMount(Reference),
    #[error("it takes a value from the {0}, which not all of its writers may read")]
    UnreadableSource(Reference),
    #[error(
        "it asks for {wanted} of {resource}, and the quota scope {} allows {limit}, of which others have {others}",
        shorten(.scope)
    )]
    OverQuota { scope: String, resource: &'static str, wanted: Quantity, limit: Quantity, others: Quantity },
    #[error("it names the namespace {:?}, and objects stay in the configuration's", shorten(.0))]
    OtherNamespace(String),
    #[error("a {0} has no namespace, and objects stay in the configuration's")]
    ClusterScopedKind(String),
    #[error("the controller makes no {0}, since it would count as its writer")]
    KindWithWriter(String),
    #[error("its name {0}")]
    InvalidName(&'static str),

    #[error("a core workload type has no fields for dataInputs; use parameterValues[].from")]
    DataInputsOnCoreType,
    #[error("{:?} cannot be set: {why}", shorten(.path))]
    DataInputPath { path: String, why: SetError },
    #[error("workloadRefPath {:?} cannot be set: {why}", shorten(.path))]
    WorkloadRefPath { path: String, why: SetError },

    #[error("{} is not an amount", .pointer.replace('/', " ").trim())]
    NotAnAmount { pointer: &'static str },
    #[error("the extended resource {:?} needs a name such as example.com/device, and a count", shorten(.0))]
    InvalidExtendedResource(String),
    #[error("the quota needs an amount as its {0}")]
    QuotaWithoutAmount(&'static str),
    #[error("{0} must be a whole number, not below 0")]
    NotACount(&'static str),
    #[error("its maximum, {maximum}, is below its minimum, {minimum}")]
    MaximumBelowMinimum { minimum: i64, maximum: i64 },

    #[error("nothing implements it for the {0}, which has no replicas to set")]
    Unscalable(Reference),
    #[error("nothing implements it for the {0}, whose Service is not known")]
    UnknownService(Reference),
    #[error("the {0} has no spec.selector.matchLabels, by which a Service could find its pods")]
    NoSelector(Reference),
    #[error(transparent)]
    Rollout(#[from] RolloutError),
    #[error("only a task can have a schedule, and only one")]
    Unschedulable,
    #[error("the annotation {:?} must have a string as its value, and a key outside runtime.oam.dev", shorten(.0))]
    InvalidAnnotation(String),
    #[error("the component has no ports, and so no Service")]
    NoService,
    #[error("no container of the component has a volume {:?}; {hint}", shorten(.name))]
    NoSuchVolume { name: String, hint: String },
}

impl RenderError {
    /// Whether the resolver reports the cause too.
    pub(super) fn is_from_resolver(&self) -> bool {
        use RenderError as E;
        matches!(self, E::Fault(_) | E::Unresolved | E::UnresolvedPin | E::UnresolvedScope | E::UnknownKind(_))
    }
}

/// Why the template of a workload or a trait gives no objects.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the template of {:?} {fault}", shorten(.definition))]
pub struct TemplateError {
    pub definition: String,
    /// The position of the trait, or `None` for the workload.
    pub attached: Option<usize>,
    /// The property that the failure came from.
    pub property: Option<Vec<Step>>,
    pub fault: TemplateFault,
}

/// What is wrong with one use of a template. The texts are the evaluator's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TemplateFault {
    #[error("fails: {0}")]
    Fails(String),
    #[error("fails; the reason is withheld, as it may quote a passed value")]
    Withheld,
    #[error("cannot be evaluated: {0}")]
    NotEvaluated(String),
    #[error("needs a call to the outside, or a field of context that only KubeVela's Applications have")]
    NeedsOutsideValue,
    #[error(
        "gives {} no {field}",
        .key.as_ref().map_or_else(|| "its output".to_owned(), |key| format!("the output {:?}", shorten(key)))
    )]
    Untyped { key: Option<String>, field: &'static str },
    #[error("leaves the {object} with metadata.{field}, which only the controller sets")]
    ReservedMetadata { object: Reference, field: String },
    #[error("gets only the properties in spec, and not the field {:?}", shorten(.0))]
    OutsideSpec(String),
    #[error("makes no object that could get the trait's metadata")]
    UnusedMetadata,
}

impl TemplateError {
    /// Whether the template would fail in any evaluator and in any cluster.
    pub fn is_certain(&self) -> bool {
        !matches!(self.fault, TemplateFault::NotEvaluated(_) | TemplateFault::NeedsOutsideValue)
    }

    /// Returns the error without the evaluator's words, which may quote a value.
    pub(super) fn withheld(mut self: Box<Self>) -> RenderError {
        if matches!(self.fault, TemplateFault::Fails(_) | TemplateFault::NotEvaluated(_)) {
            self.fault = TemplateFault::Withheld;
        }
        RenderError::Template(self)
    }
}

impl RenderError {
    /// Whether only a write of the configuration, a component or a definition can end the error. Others may end when
    /// the cluster gets a kind, or the evaluator a feature.
    pub fn is_settled(&self) -> bool {
        match self {
            RenderError::Template(error) => error.is_certain(),
            RenderError::Exhausted | RenderError::UnknownKind(_) | RenderError::ClusterScopedKind(_) => false,
            _ => true,
        }
    }

    /// Records the property that a template's failure came from.
    pub(super) fn about_property(mut self, property: Option<Vec<Step>>) -> Self {
        if let RenderError::Template(error) = &mut self {
            error.property = property;
        }
        self
    }
}

impl Obstacle {
    /// Returns the resolver's diagnostic, if that is the obstacle.
    pub(super) fn diagnostic(&self) -> Option<&Diagnostic> {
        match self {
            Obstacle::Waiting(Wait::MissingReference(found)) | Obstacle::Failed(RenderError::Fault(found)) => {
                Some(found)
            }
            _ => None,
        }
    }
}

impl From<Exhausted> for RenderError {
    fn from(_: Exhausted) -> Self {
        RenderError::Exhausted
    }
}
