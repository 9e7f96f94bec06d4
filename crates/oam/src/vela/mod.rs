//! What running a KubeVela Application needs, without any I/O: its revisions, its policies, its health, and how its
//! objects are merged with the live ones.

pub mod compression;
mod hashes;
mod health;
pub mod merge;
mod ownership;
mod policies;
mod referred_objects;
mod revision;
mod step_types;

pub use self::hashes::{ChartValues, component_revision, definition_hash, is_run_of, run_name_with_values};
pub use self::health::{LiveOutput, ServiceStatus, TraitStatus, judge};
pub use self::ownership::{SHARED_BY, controller_of, sharers_of};
pub use self::policies::{Collection, Occasion, Policies};
pub use self::referred_objects::{REF_OBJECTS, ReferredObjects, remove_cluster_ip};
pub use self::revision::{
    Installed, Linked, Snapshot, SnapshotError, Template as StepDefinition, find_definition, restore_writers_metadata,
    writers_of,
};

pub const FINALIZER: &str = "app.oam.dev/resource-tracker-finalizer";
/// An Application that is deleted with this finalizer leaves its objects.
pub const ORPHAN_FINALIZER: &str = "app.oam.dev/orphan-resource";
pub const NAME_LABEL: &str = "app.oam.dev/name";
pub const NAMESPACE_LABEL: &str = "app.oam.dev/namespace";
pub const COMPONENT_LABEL: &str = "app.oam.dev/component";
pub const REVISION_LABEL: &str = "app.oam.dev/appRevision";
pub const REVISION_HASH_LABEL: &str = "app.oam.dev/app-revision-hash";
pub const CLUSTER_LABEL: &str = "app.oam.dev/cluster";
pub const RESOURCE_TYPE_LABEL: &str = "app.oam.dev/resourceType";
pub const TRAIT_TYPE_LABEL: &str = "trait.oam.dev/type";
pub const OUTPUT_LABEL: &str = "trait.oam.dev/resource";
pub const PUBLISH_VERSION: &str = "app.oam.dev/publishVersion";
pub const AUTO_UPDATE: &str = "app.oam.dev/autoUpdate";
pub const RESTART_WORKFLOW: &str = "app.oam.dev/restart-workflow";
/// Whoever sets this annotation becomes the recorded writer, and answers for all that the object runs.
pub const VOUCHED: &str = "oam.dev/vouched";
