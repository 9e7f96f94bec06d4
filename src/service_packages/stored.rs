//! The stored ServicePackages and their archives, and the index that finds them.

use std::sync::Arc;

use apiserver::storage::{self, Attachment, Attachments, Collection, Freshness, Snapshot, Store};
use bytes::Bytes;
use machinery::decode::WantedFields;
use machinery::encoded::Encoded;
use machinery::field::{Faults, FieldPath};
use machinery::json::kind_of;
use packages::instance;
use packages::resource::{GROUP, KIND, PLURAL, ServicePackage, Spec};
use packages::versions::{self, Release};
use serde_json::Value;

const MAX_NAMES_FOR_HINT: usize = 2000;

/// The fields that [`tags`] reads.
pub const TAGGED_FIELDS: WantedFields = WantedFields(&[
    ("kind", WantedFields::TEXT),
    ("spec", WantedFields(&[("package", WantedFields::TEXT), ("digest", WantedFields::TEXT)])),
]);

/// Returns the tags by which a package or an instance is found: the package's name, and the digest of an archive.
pub fn tags(excerpt: &Value) -> Vec<String> {
    if ![KIND, instance::KIND].contains(&kind_of(excerpt)) {
        return Vec::new();
    }
    let texts = ["/spec/package", "/spec/digest"].into_iter().filter_map(|field| excerpt.pointer(field)?.as_str());
    texts.map(str::to_owned).collect()
}

/// Returns the spec of a stored ServicePackage. Only a value that was edited in the store has none.
pub fn spec_of(object: &Encoded) -> Option<Spec> {
    serde_json::from_slice::<ServicePackage>(object.json()).ok().map(|package| package.spec)
}

/// One version of a package, without its schema and descriptors.
pub struct Published {
    pub namespace: String,
    pub spec: Spec,
}

#[derive(Clone)]
pub struct StoredPackages {
    store: Store,
    pub objects: Collection,
    pub instances: Collection,
    pub archives: Attachments,
}

impl StoredPackages {
    pub fn new(store: &Store) -> Self {
        StoredPackages {
            store: store.clone(),
            objects: store.collection(GROUP, PLURAL),
            instances: store.collection(GROUP, instance::PLURAL),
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

    pub fn published(&self, snapshot: &Snapshot, namespace: &str, package: &str) -> Vec<Published> {
        let specs = snapshot.tagged(&self.objects, Some(namespace), package).filter_map(|object| spec_of(&object));
        let published = |spec| Published {
            namespace: namespace.to_owned(),
            spec: Spec { schema: None, descriptors: None, ..spec },
        };
        specs.filter(|spec| spec.package == package).map(published).collect()
    }

    /// Returns the names of a namespace's packages, for a hint. It reads them from the names of the objects, in which
    /// the version begins after the last `-` before the first dot.
    pub fn package_names(&self, snapshot: &Snapshot, namespace: &str) -> Vec<String> {
        let package_of = |name: &str| Some(name.split('.').next()?.rsplit_once('-')?.0.to_owned());
        let objects = snapshot.in_namespace(&self.objects, namespace).take(MAX_NAMES_FOR_HINT);
        let mut names: Vec<String> = objects.filter_map(|object| package_of(object.name())).collect();
        names.dedup();
        names
    }

    /// Returns the instances of any version of a package, in one namespace or in all.
    pub fn instances<'a>(
        &self,
        snapshot: &Snapshot,
        namespace: Option<&str>,
        package: &'a str,
    ) -> impl Iterator<Item = Value> + use<'a> {
        let instances =
            snapshot.tagged(&self.instances, namespace, package).filter_map(|instance| instance.decode().ok());
        instances.filter(move |instance| instance.pointer("/spec/package").is_some_and(|name| name == package))
    }

    /// Whether an instance's own namespace has published the version that it names.
    pub fn has_private_version(&self, snapshot: &Snapshot, instance: &Value) -> bool {
        let spec = instance::Spec::of(instance);
        let Ok(version) = spec.version.parse() else { return false };
        let key = machinery::encoded::key(
            machinery::metadata::text(instance, "namespace"),
            &packages::resource::object_name(&spec.package, &version),
        );
        spec.dependency_of.is_none() && snapshot.get(&self.objects, &key).is_some()
    }

    /// Returns an archive, or `None` if it is missing or damaged.
    pub async fn read_archive(
        &self,
        snapshot: &Snapshot,
        namespace: &str,
        digest: &str,
    ) -> Result<Option<Bytes>, storage::Error> {
        match self.archives.find(snapshot, namespace, digest) {
            Some(archive) => self.archives.read(&archive).await,
            None => Ok(None),
        }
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
