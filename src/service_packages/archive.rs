//! The subresource `archive`: a `PUT` uploads an archive before its ServicePackage is created, and a `GET` returns it.

use std::sync::Arc;

use apiserver::storage::Snapshot;
use apiserver::{ComputedSubresource, NamespaceState, Namespaces, SubresourceRequest, Upload, Warnings};
use async_trait::async_trait;
use k8s_openapi::ByteString;
use machinery::encoded;
use machinery::field::{Faults, FieldPath};
use machinery::names;
use machinery::status::{ApiError, Qualified};
use packages::resource::{ARCHIVE, GROUP, KIND, PLURAL, Spec};
use packages::versions::PublishError;
use serde_json::{Value, json};

use super::cleanup;
use super::reader::ArchiveReader;
use super::stored::{StoredPackages, check_version_rules, spec_field, spec_of};

pub const QUALIFIED_KIND: Qualified<'static> = Qualified { name: KIND, group: GROUP };
const QUALIFIED_PLURAL: Qualified<'static> = Qualified { name: PLURAL, group: GROUP };

pub struct Archives {
    pub stored: StoredPackages,
    pub reader: Arc<ArchiveReader>,
    pub namespaces: Arc<dyn Namespaces>,
}

impl Archives {
    async fn require_active(&self, namespace: &str, name: &str) -> Result<(), ApiError> {
        match self.namespaces.state(namespace).await? {
            NamespaceState::Active => Ok(()),
            NamespaceState::Missing => Err(ApiError::not_found(Qualified { name: "namespaces", group: "" }, namespace)),
            NamespaceState::Terminating => Err(ApiError::forbidden(
                QUALIFIED_PLURAL,
                name,
                format_args!("namespace {namespace} is being terminated"),
            )),
        }
    }

    /// Reports what would keep the ServicePackage from being created, so that its archive is not stored in vain.
    fn check_can_be_created(&self, upload: &Upload<'_>, spec: &Spec, snapshot: &Snapshot, faults: &mut Faults) {
        let namespace = &upload.write.namespace;
        let name = spec.object_name();
        if upload.name != name {
            let rule = format_args!("must be {name:?}, the name and the version of the package in the archive");
            faults.invalid(FieldPath::ROOT.field("metadata").field("name"), &upload.name.into(), rule);
        }
        if let Some(rule) = names::dns_subdomain(&name) {
            let why = format_args!("it is part of the object's name, which {rule}");
            faults.invalid(spec_field("version"), &spec.version.to_string().into(), why);
        }
        let published = snapshot.get(&self.stored.objects, &encoded::key(namespace, &name));
        match published.and_then(|published| spec_of(&published)) {
            // The same archive may be uploaded again, which repairs a damaged copy.
            Some(published) if published.digest == spec.digest => {}
            Some(published) => faults.forbidden(spec_field("version"), PublishError::Exists(published.version)),
            None => check_version_rules(spec, &self.stored.versions(snapshot, namespace, &spec.package), faults),
        }
    }
}

#[async_trait]
impl ComputedSubresource for Archives {
    async fn get(&self, request: SubresourceRequest<'_>, _: &mut Warnings) -> Result<Value, ApiError> {
        let (namespace, name) = (request.object.namespace(), request.object.name());
        // The archive is held as bytes, as base64 and in the response.
        request.quota.reserve_memory(4 * packages::archive::MAX_ARCHIVE_BYTES).await?;
        let digest = spec_of(request.object).map(|spec| spec.digest).unwrap_or_default();
        let snapshot = self.stored.snapshot().await?;
        let Some(contents) = self.stored.read_archive(&snapshot, namespace, &digest).await? else {
            return Err(ApiError::internal("the stored archive is missing or damaged; publish the same file again"));
        };
        Ok(json!({
            "apiVersion": ARCHIVE.api_version,
            "kind": ARCHIVE.kind,
            "metadata": {"namespace": namespace, "name": name},
            "digest": digest,
            "data": ByteString(contents.into()),
        }))
    }

    async fn put(&self, upload: Upload<'_>, warnings: &mut Warnings) -> Result<Value, ApiError> {
        let namespace = &upload.write.namespace;
        self.require_active(namespace, upload.name).await?;
        let mut faults = Faults::default();
        let spec = self.reader.describe(upload.write, upload.body.clone(), &mut faults, warnings).await?;
        if let Some(spec) = &spec {
            self.check_can_be_created(&upload, spec, &self.stored.snapshot().await?, &mut faults);
        }
        let Some(spec) = spec.filter(|_| faults.is_empty()) else {
            return Err(ApiError::invalid(QUALIFIED_KIND, upload.name, faults));
        };
        if !upload.write.dry_run {
            cleanup::make_room(&self.stored, namespace).await?;
            self.stored.archives.put(namespace, upload.body).await?;
        }
        Ok(spec.to_object(namespace))
    }
}
