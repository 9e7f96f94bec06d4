//! Services: each CRD of a package, with what its CustomServiceDefinition (CSD) adds.

mod definition;
mod descriptors;
mod manifests;
mod vendor;

use serde_json::{Map, Value};

pub use descriptors::{Descriptor, Descriptors};
pub(crate) use manifests::{ORIGINALS, read_all};
pub use vendor::{Capability, Dependency, LogItem, MonitorItem};

use crate::crd::Crd;
use crate::values::ValuesSchema;
use crate::versions::VersionDefinition;

/// What the objects of a kind are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The service itself.
    ServiceEntity,
    /// Something that is done to a service, such as a backup.
    Operation,
}

/// One kind of a package. Without a CSD, it has only its CRD, its version and its schema.
#[derive(Clone, Debug)]
pub struct Service {
    pub crd: Crd,
    pub role: Option<Role>,
    /// Whether the kind is the operator's own business, which users should not be offered.
    pub is_internal: bool,
    pub display_name: String,
    pub description: String,
    /// The version of the kind to use: that of `default_configuration`, or else the first that the CRD serves.
    pub version: String,
    /// The CRD's schema of `spec` in that version. A chart's values are checked by [`crate::Values::schema`] instead.
    pub spec_schema: ValuesSchema,
    /// A whole object of this kind.
    pub default_configuration: Option<Value>,
    /// Further whole objects, in any version.
    pub samples: Vec<Value>,
    pub descriptors: Descriptors,
    pub version_definition: Option<VersionDefinition>,
    pub capabilities: Vec<Capability>,
    pub dependencies: Vec<Dependency>,
}

impl Service {
    /// Returns the `apiVersion` of the objects to make.
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.crd.group, self.version)
    }

    /// Returns the `spec` of the default configuration, which is empty if there is none.
    pub fn default_spec(&self) -> Map<String, Value> {
        let spec = self.default_configuration.as_ref().and_then(|object| object.get("spec")?.as_object());
        spec.cloned().unwrap_or_default()
    }
}
