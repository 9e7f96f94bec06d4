//! ServicePackage, the kind that stands for one published version of a package.

use std::sync::LazyLock;

use machinery::resource::{Cell, Column, Resource, Strategy, Subresource, Version};
use machinery::schema::{Schema, SchemaError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::archive::MAX_ARCHIVE_BYTES;
use crate::versions::{Release, Upgrade, VersionDefinition};
use crate::{Dialect, Package, PackageType, ValuesSchema};

pub const GROUP: &str = "packages.oam.dev";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "packages.oam.dev/v1alpha1";
pub const KIND: &str = "ServicePackage";
pub const PLURAL: &str = "servicepackages";
/// The subresource that holds a package's archive.
pub const ARCHIVE: Subresource = Subresource {
    max_upload_bytes: Some(MAX_ARCHIVE_BYTES),
    ..Subresource::new("archive", API_VERSION, "ServicePackageArchive")
};

// With these limits on their sizes in JSON, the largest spec stays below etcd's default limit of 1.5 MiB.
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_SCHEMA_AND_DESCRIPTORS_BYTES: usize = 1280 << 10;

/// A ServicePackage is one version of a Helm chart or an operator. It is made by `oam-apiserver package publish`,
/// which first uploads the archive that it describes, and its spec never changes. In a platform namespace it is
/// public, and the catalog lists it as `service-NAME`.
#[derive(JsonSchema, Deserialize)]
pub struct ServicePackage {
    /// What the archive holds.
    pub spec: Spec,
}

#[derive(Clone, Debug, PartialEq, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The name of the package, which all its versions share.
    pub package: String,
    /// The version of the package, such as 1.2.3.
    #[schemars(with = "String")]
    pub version: semver::Version,
    /// `chart` or `operator`.
    #[schemars(with = "String")]
    pub r#type: PackageType,
    /// The digest of the archive: `sha256:` and 64 hexadecimal digits.
    pub digest: String,
    /// The version of the software that the package runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_version: Option<String>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// What the package is for, in one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The categories of the package, which are the same in all its versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<String>>,
    /// The versions from which this one can be reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<UpgradeFields>")]
    pub upgrade: Option<Upgrade>,
    /// The versions of the software that an instance may run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<VersionDefinitionFields>")]
    pub version_definition: Option<VersionDefinition>,
    /// The JSON Schema of the package's values, as text, with its fields in the author's order. It is left out if the
    /// package has no serviceEntity, or if it takes more than 1 MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The descriptors that choose the widgets of a form, as JSON text. They are left out if there are none, or if
    /// they take more than 256 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub descriptors: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "it exists only for its schema")]
struct UpgradeFields {
    /// The version that this one follows.
    replaces: Option<String>,
    /// The versions that may not be upgraded to this one.
    skips: Option<Vec<String>>,
    /// The versions that may be upgraded directly to this one, from an OLM bundle's `skips`.
    olm_skips: Option<Vec<String>>,
    /// A range of further versions that may, from an OLM bundle's `olm.skipRange`.
    olm_skip_range: Option<String>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists only for its schema")]
struct VersionDefinitionFields {
    /// `tag` if a version is the whole value of the field, or `url` if it is the tag of the image there.
    mode: String,
    /// The field that selects the version, such as `spec.image`.
    path: String,
    /// The versions.
    tags: Vec<String>,
    /// What to tell a user who upgrades.
    description: Option<String>,
}

const fn column(name: &'static str, description: &'static str, pointer: &'static str, wide: bool) -> Column {
    Column { name, cell_type: "string", description, wide, cell: Cell::At(pointer) }
}

const COLUMNS: &[Column] = &[
    column("Package", "The name of the package.", "/spec/package", false),
    column("Version", "The version of the package.", "/spec/version", false),
    column("Type", "Whether it holds a chart or an operator.", "/spec/type", false),
    column("App-Version", "The version of the software that it runs.", "/spec/appVersion", false),
    column("Description", "What it is for.", "/spec/description", false),
    column("Digest", "The digest of the archive.", "/spec/digest", true),
];

/// Returns every resource of packages.oam.dev.
pub fn resources() -> Result<&'static [Resource], &'static SchemaError> {
    static RESOURCES: LazyLock<Result<Vec<Resource>, SchemaError>> = LazyLock::new(|| {
        let version = Version::new(VERSION, Schema::of_kind::<ServicePackage>()?, COLUMNS, Strategy::SCHEMA_ONLY);
        let plain = Resource::new(GROUP, KIND, PLURAL, version);
        let package =
            Resource { writer_annotation: Some(oam::WRITER_ANNOTATION), computed_subresources: &[ARCHIVE], ..plain };
        Ok(vec![package, crate::instance::resource()?])
    });
    RESOURCES.as_deref()
}

/// Returns the name of the ServicePackage of one version. A package's name has no dot, so no two packages share one.
pub fn object_name(package: &str, version: &semver::Version) -> String {
    format!("{package}-{version}").to_ascii_lowercase()
}

impl Spec {
    /// Describes a package whose archive has this digest. Also returns a warning for each part that is left out.
    pub fn of(package: &Package, digest: String) -> (Spec, Vec<String>) {
        let mut warnings = Vec::new();
        let bytes_in_json = |text: &str| Value::from(text).to_string().len();
        let mut if_small = |what: &str, text: String, max_bytes: usize| {
            if bytes_in_json(&text) <= max_bytes {
                return Some(text);
            }
            let limit = max_bytes >> 10;
            warnings.push(format!("spec.{what} is left out, and only in the archive, because it is over {limit} KiB"));
            None
        };
        let schema = package.values.as_ref().map(|values| values.schema.json.to_string());
        let schema = schema.and_then(|text| if_small("schema", text, MAX_SCHEMA_BYTES));
        let room = MAX_SCHEMA_AND_DESCRIPTORS_BYTES.saturating_sub(schema.as_deref().map_or(0, bytes_in_json));
        let descriptors = package.entity().map(|entity| &entity.descriptors);
        let descriptors = descriptors.filter(|all| !all.spec.is_empty() || !all.status.is_empty());
        let descriptors = descriptors.and_then(|all| serde_json::to_string(all).ok());
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let Release { version, package_type, categories, upgrade, version_definition } = package.release();
        let spec = Spec {
            package: package.metadata.name.clone(),
            version,
            r#type: package_type,
            digest,
            app_version: given(&package.metadata.app_version),
            display_name: given(&package.metadata.display_name),
            description: given(&package.metadata.brief_description),
            categories: Some(categories).filter(|categories| !categories.is_empty()),
            upgrade: Some(upgrade).filter(|upgrade| *upgrade != Upgrade::default()),
            version_definition,
            schema,
            descriptors: descriptors.and_then(|text| if_small("descriptors", text, room)),
        };
        (spec, warnings)
    }

    /// Returns the name that the object must have.
    pub fn object_name(&self) -> String {
        object_name(&self.package, &self.version)
    }

    /// Returns the object to create in a namespace.
    pub fn to_object(&self, namespace: &str) -> Value {
        let metadata = json!({"name": self.object_name(), "namespace": namespace});
        json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": self})
    }

    /// Returns what the [rules for versions](crate::versions) need to know.
    pub fn release(&self) -> Release {
        Release {
            version: self.version.clone(),
            package_type: self.r#type,
            categories: self.categories.clone().unwrap_or_default(),
            upgrade: self.upgrade.clone().unwrap_or_default(),
            version_definition: self.version_definition.clone(),
        }
    }

    /// Returns the schema of the values, unless it is left out.
    pub fn values_schema(&self) -> Option<ValuesSchema> {
        let dialect = match self.r#type {
            PackageType::Chart => Dialect::Draft7,
            PackageType::Operator => Dialect::Kubernetes,
        };
        Some(ValuesSchema { json: self.schema.as_deref()?.into(), dialect })
    }
}

/// Returns the kinds of core.oam.dev and of packages.oam.dev with their schemas.
pub fn own_kinds() -> machinery::kinds::KnownKinds {
    let mut kinds = oam::resolve::own_kinds();
    oam::resolve::add_kinds(&mut kinds, resources().unwrap_or_default());
    kinds
}
