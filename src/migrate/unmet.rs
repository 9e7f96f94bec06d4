//! The conditions that the steps of a migration need, as the errors for when they do not hold.

use oam::GROUP;

use super::hidden_crd_access;
use super::store_record::{NAME, NAMESPACE};

const STORE_ADVICE: &str = "check the storage flags, and if the server answers 503, do first what its message says";

/// A condition that does not hold. A step may wait for it, so some messages are worded to follow "waiting until …:".
#[derive(Debug, thiserror::Error)]
pub enum Unmet {
    #[error("no migration is under way")]
    NoMigration,
    #[error("a migration in the other direction is under way")]
    OtherDirection,
    #[error("another migration has just begun")]
    OtherMigration,
    #[error("the server is not installed: apply deploy/overlays/migration first")]
    NotInstalled,
    #[error("the server must be the Deployment {namespace}/{name}, like its Service")]
    NoDeployment { namespace: String, name: String },
    #[error("the server has the pods {}", .0.join(", "))]
    PodsRemain(Vec<String>),
    #[error("the server does not answer for {GROUP}")]
    NotServing,
    #[error("{path} has more than {limit} items")]
    TooManyItems { path: String, limit: usize },
    #[error("{GROUP} has more than {limit} CRDs")]
    TooManyCrds { limit: usize },
    #[error("{0} is not served")]
    VersionNotServed(&'static str),
    #[error("kube-apiserver's metrics do not count its watches")]
    WatchesNotCounted,
    #[error("no kube-apiserver has an identity Lease, so they cannot be counted")]
    NoIdentityLease,
    #[error(
        "only {reached} of {expected} kube-apiservers answered: give a --kubeconfig for each, or, if one is gone for \
         good, delete its Lease apiserver-… in kube-system"
    )]
    ApiserversUnreached { reached: usize, expected: usize },
    #[error("one connection led to two kube-apiservers")]
    ConnectionMoved,
    #[error("a watch on the old {plural} is still open")]
    WatchOpen { plural: String },
    #[error("a kube-apiserver has not followed the ValidatingAdmissionPolicy {policy}")]
    FreezeNotFollowed { policy: &'static str },
    #[error("the freeze was lifted, so the copy may be out of date")]
    FreezeLifted,
    #[error("the freeze was lifted in mid-switch, so the copy may be out of date; see docs/migration.md")]
    FreezeLiftedInSwitch,
    #[error("the objects or the CRDs have changed since the freeze: use --abort, and start again")]
    ChangedSinceFreeze,
    #[error("the objects have changed since the copy")]
    ChangedSinceCopy,
    #[error("the CRDs are gone")]
    CrdsGone,
    #[error("the switch has begun: finish the migration, and then use --back")]
    ForwardSwitchBegun,
    #[error("the switch has begun: finish it with --back")]
    BackSwitchBegun,
    #[error("the store is not the one in the ConfigMap {NAMESPACE}/{NAME}: {STORE_ADVICE}")]
    OtherStore,
    #[error("the store is older than the one in the ConfigMap {NAMESPACE}/{NAME}: {STORE_ADVICE}")]
    OlderStore,
    #[error("{key} was written meanwhile: is another server using this store?")]
    WrittenMeanwhile { key: String },
    #[error("it lacks them: has it the same storage flags and --platform-namespaces?")]
    CopyNotServed,
    #[error("the last pass found {0}")]
    DependentsRemain(usize),
    #[error("some are missing")]
    KindsNotDiscovered,
    #[error("the owner {kind} {namespace}/{name} cannot be found")]
    OwnerNotFound { kind: String, namespace: String, name: String },
    #[error("one still serves {}", hidden_crd_access::api_version())]
    AccessVersionServed,
    #[error("{plural}.{GROUP} still has a finalizer")]
    CrdHasFinalizer { plural: String },
    #[error("a kube-apiserver takes the server's discovery for current")]
    DiscoveryNotStale,
    #[error("a kube-apiserver still has the server's discovery")]
    DiscoveryRemains,
    #[error("a kube-apiserver has not switched {GROUP}/{version}")]
    NotSwitched { version: &'static str },
}
