//! The capability that the catalog shows for each public package, which is that of its latest version.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use apiserver::storage::{Collection, Snapshot};
use machinery::encoded::{Encoded, Key, Revision};
use oam::resolve::Capability;
use packages::Version;
use packages::versions::rank;
use parking_lot::Mutex;

use super::stored::spec_of;

/// One state of one object.
type Identity = (Key, Revision);

/// Finds the latest versions. It keeps what it has decoded, so that a change decodes only the changed objects.
pub struct LatestVersions {
    objects: Collection,
    decoded: Mutex<Decoded>,
}

#[derive(Default)]
struct Decoded {
    /// The package's name and version of every public ServicePackage.
    versions: HashMap<Identity, (String, Version)>,
    capabilities: HashMap<Identity, Arc<Capability>>,
}

fn identity(object: &Encoded) -> Identity {
    (object.key().clone(), object.revision())
}

impl LatestVersions {
    pub fn new(objects: Collection) -> Self {
        LatestVersions { objects, decoded: Mutex::default() }
    }

    /// Returns a capability for each package of each namespace. Each keeps its `Arc` until another version takes its
    /// place, or the object is written again.
    pub fn capabilities(&self, snapshot: &Snapshot, namespaces: &[String]) -> Vec<Arc<Capability>> {
        let mut decoded = self.decoded.lock();
        let mut last = std::mem::take(&mut *decoded);
        let mut capabilities = Vec::new();
        for namespace in namespaces {
            let mut latest: BTreeMap<String, (Version, Arc<Encoded>)> = BTreeMap::new();
            for object in snapshot.in_namespace(&self.objects, namespace) {
                let decode = || spec_of(&object).map(|spec| (spec.package, spec.version));
                let Some((package, version)) = last.versions.remove(&identity(&object)).or_else(decode) else {
                    continue;
                };
                decoded.versions.insert(identity(&object), (package.clone(), version.clone()));
                if latest.get(&package).is_none_or(|(other, _)| rank(other) < rank(&version)) {
                    latest.insert(package, (version, object));
                }
            }
            for (_, object) in latest.into_values() {
                let Some(capability) = last.capabilities.remove(&identity(&object)).or_else(|| capability(&object))
                else {
                    continue;
                };
                decoded.capabilities.insert(identity(&object), capability.clone());
                capabilities.push(capability);
            }
        }
        capabilities
    }
}

fn capability(object: &Encoded) -> Option<Arc<Capability>> {
    let spec = spec_of(object)?;
    let schema = spec.values_schema().map(|schema| schema.decode());
    let description = spec.description.unwrap_or_default();
    Some(Arc::new(Capability::of_package(&object.decode().ok()?, spec.package, description, schema)))
}
