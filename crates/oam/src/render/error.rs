//! Why a workload, a trait or a scope cannot be rendered. The status repeats these messages.

use machinery::budget::Exhausted;
use machinery::field::shorten;

use super::Reference;
use crate::field_path::SetError;
use crate::resolve::Unserved;

/// Why something cannot be rendered.
#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    /// This error ends the rendering of the whole configuration. The others fail only one part.
    #[error("rendering this takes more work than one configuration may; split it")]
    Exhausted,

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
    #[error("its definition is a template, which nothing here evaluates")]
    WorkloadTemplate,
    #[error("nothing implements it: its definition is a template, which is not evaluated")]
    TraitTemplate,
    #[error("nothing implements it: it is not built in, and its definition names no kind")]
    TraitWithoutKind,
    #[error("nothing implements its type")]
    UnimplementedScope,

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
    #[error("the component has no ports, and so no Service")]
    NoService,
    #[error("no container of the component has a volume {:?}", shorten(.0))]
    NoSuchVolume(String),
}

impl From<Exhausted> for RenderError {
    fn from(_: Exhausted) -> Self {
        RenderError::Exhausted
    }
}
