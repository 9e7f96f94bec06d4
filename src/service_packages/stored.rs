//! The stored ServicePackages and their archives, and the index that finds them.

use std::sync::Arc;

use apiserver::storage::{self, Attachment, Attachments, Collection, Freshness, Snapshot, Store};
use machinery::decode::WantedFields;
use machinery::encoded::Encoded;
use machinery::field::{Faults, FieldPath};
use machinery::json::kind_of;
use packages::resource::{GROUP, KIND, PLURAL, ServicePackage, Spec};
use packages::versions::{self, Release};
use serde_json::Value;

/// The fields of a ServicePackage that [`tags`] reads.
pub const TAGGED_FIELDS: WantedFields = WantedFields(&[
    ("kind", WantedFields::TEXT),
    ("spec", WantedFields(&[("package", WantedFields::TEXT), ("digest", WantedFields::TEXT)])),
]);

/// Returns the tags by which a ServicePackage is found: its package's name and its digest. Other kinds have none.
pub fn tags(excerpt: &Value) -> Vec<String> {
    if kind_of(excerpt) != KIND {
        return Vec::new();
    }
    let texts = ["/spec/package", "/spec/digest"].into_iter().filter_map(|field| excerpt.pointer(field)?.as_str());
    texts.map(str::to_owned).collect()
}

/// Returns the spec of a stored ServicePackage. Only a value that was edited in the store has none.
pub fn spec_of(object: &Encoded) -> Option<Spec> {
    serde_json::from_slice::<ServicePackage>(object.json()).ok().map(|package| package.spec)
}

#[derive(Clone)]
pub struct StoredPackages {
    store: Store,
    pub objects: Collection,
    pub archives: Attachments,
}

impl StoredPackages {
    pub fn new(store: &Store) -> Self {
        StoredPackages {
            store: store.clone(),
            objects: store.collection(GROUP, PLURAL),
            archives: store.attachments(GROUP),
        }
    }

    pub async fn snapshot(&self) -> Result<Snapshot, storage::Error> {
        self.store.snapshot(Freshness::Latest).await
    }

    /// Returns the versions of a package in one namespace. A hash collision in the index may add other objects.
    pub fn versions(&self, snapshot: &Snapshot, namespace: &str, package: &str) -> Vec<Arc<Encoded>> {
        snapshot.tagged(&self.objects, Some(namespace), package).collect()
    }

    /// Returns the archives that no ServicePackage refers to, in one namespace or in all.
    pub fn unused_archives(&self, snapshot: &Snapshot, namespace: Option<&str>) -> Vec<Attachment> {
        // A package that cannot be decoded may refer to any archive, and may yet be repaired.
        if snapshot.has_undecodable(&self.objects) {
            return Vec::new();
        }
        let mut archives = self.archives.list(snapshot, namespace);
        archives.retain(|archive| !self.is_used(snapshot, archive));
        archives
    }

    pub fn is_used(&self, snapshot: &Snapshot, archive: &Attachment) -> bool {
        snapshot.tagged(&self.objects, Some(&archive.namespace), &archive.digest).next().is_some()
    }
}

/// Reports why a version may not be published beside the other `versions` of its package. One that has the same name
/// is left out, because the create fails anyway.
pub fn check_version_rules(spec: &Spec, versions: &[Arc<Encoded>], faults: &mut Faults) {
    let name = spec.object_name();
    let others = versions.iter().filter(|other| other.name() != name).filter_map(|other| spec_of(other));
    let releases: Vec<Release> =
        others.filter(|other| other.package == spec.package).map(|other| other.release()).collect();
    for error in versions::check_publish(&spec.release(), &releases) {
        let field = match error {
            versions::PublishError::Exists(_) => "version",
            versions::PublishError::TypeChanged { .. } => "type",
            versions::PublishError::CategoriesChanged { .. } => "categories",
            versions::PublishError::NoCommonTag { .. } => "versionDefinition",
        };
        faults.forbidden(spec_field(field), error);
    }
}

pub fn spec_field(name: &str) -> FieldPath {
    FieldPath::ROOT.field("spec").field(name)
}
