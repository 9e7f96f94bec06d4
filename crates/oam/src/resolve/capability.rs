//! A workload type, trait, scope type, policy type or step type, read from a definition of any version.

use std::fmt;
use std::sync::Arc;

use machinery::encoded::Labels;
use machinery::json_schema::JsonSchema;
use machinery::kinds::{Kinds, ServedKind, Unavailable, join_api_version, split_api_version};
use machinery::metadata;
use serde_json::{Map, Value, json};

use super::own_kinds;
use super::retention::Retention;
use super::role::{DefinitionKind, Role};
use super::sets::Sets;
use super::template::{StatusRules, Template};
use super::vela::RenderSettings;
use crate::type_name::{CORE_WORKLOAD_KINDS, TypeName};
use crate::v1alpha1::parameter::{self, PARAMETER_TYPE};
use crate::{GROUP, built_in, columns, history, json_schema};

/// A ComponentDefinition with this workload type leaves the workload's kind to its template.
const AUTODETECT: &str = "autodetects.core.oam.dev";

/// A type in the form GROUP/VERSION.KIND, with its aliases normalized.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    pub group: String,
    /// A type without a version stands for every version.
    pub version: Option<String>,
    pub kind: String,
}

impl Type {
    /// Parses GROUP/VERSION.KIND. Returns `None` if the text has another form.
    pub fn parse(text: &str) -> Option<Self> {
        let TypeName { group, version, kind } = TypeName::parse(text)?;
        Some(Type { group: group.to_owned(), version: Some(version.to_owned()), kind: kind.to_owned() })
    }

    /// Returns the type of the objects that have this `apiVersion` and `kind`.
    pub fn of_kind(api_version: &str, kind: &str) -> Self {
        let (group, version) = split_api_version(api_version);
        Type { group: group.to_owned(), version: Some(version.to_owned()), kind: kind.to_owned() }
    }

    /// Whether two types have the same group and kind, and a version in common.
    pub fn overlaps(&self, other: &Type) -> bool {
        let versions = self.version.as_ref().zip(other.version.as_ref());
        self.group == other.group && self.kind == other.kind && versions.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Returns the `apiVersion` of the type's objects. A type without a version gives `v1`.
    pub fn api_version(&self) -> String {
        join_api_version(&self.group, self.version.as_deref().unwrap_or("v1"))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.api_version(), self.kind)
    }
}

/// Returns what a kind and its plural have in common, such as `polic.example.com`. The stem pairs the two where no
/// cluster can say which plural a kind has.
pub fn stem(word: &str, group: &str) -> String {
    format!("{}.{group}", word.to_ascii_lowercase().trim_end_matches(['s', 'e', 'i', 'y']))
}

/// Splits a resource such as `deployments.apps` into its plural and its group.
pub fn split_resource(resource: &str) -> (&str, &str) {
    resource.split_once('.').unwrap_or((resource, ""))
}

/// Where the fields of a capability's uses are declared.
#[derive(Debug)]
pub enum Declaration {
    /// No fields are declared, so any are accepted.
    Open,
    /// The fields are declared by a JSON Schema that a v1alpha1 definition holds as text.
    Schema(JsonSchema),
    /// The fields are declared by a list of typed parameters, given here as a schema. A string that holds a value of
    /// the right type as JSON is accepted too.
    Parameters(JsonSchema),
    /// The fields are declared in the `spec` of the resource.
    Resource,
    /// The fields are declared by the `parameter` of a template.
    Template(Template),
}

/// What the resolver needs to know of one definition.
#[derive(Debug)]
pub struct Capability {
    pub role: Role,
    pub kind: DefinitionKind,
    pub namespace: String,
    pub name: String,
    /// The definition's `creationTimestamp`.
    pub created: String,
    pub description: String,
    pub labels: Labels,
    /// Whether the definition has the label of those that the server installs.
    pub is_built_in: bool,
    pub sets: Sets,
    /// The record of who last wrote the definition.
    pub writer: Option<String>,
    /// The type that the definition defines, if it names one.
    pub type_name: Option<Type>,
    /// The resource that the definition points at, as PLURAL.GROUP.
    pub resource: Option<String>,
    /// The API version of `resource`, if the definition names one.
    pub resource_version: Option<String>,
    pub declaration: Declaration,
    /// The workloads that a trait applies to. An empty list means all.
    pub applies_to: Vec<String>,
    /// The traits that may not be on the same component as this trait.
    pub conflicts_with: Vec<String>,
    /// Whether a component may be in several scopes of this type.
    pub allows_overlap: bool,
    /// Whether a policy acts on the Application itself, instead of adding objects to it.
    pub has_scope: bool,
    /// The field in which the controller puts references to workloads.
    pub reference_path: Option<String>,
    /// The definition's retention mark, which says whether its objects outlive their application.
    pub retention: Option<Retention>,
    /// The fields that the definition sets and that the controller does not act on.
    pub unimplemented: Vec<&'static str>,
    pub status_rules: StatusRules,
    pub render_settings: RenderSettings,
    /// The name of a package's ServicePackage, which also has the version.
    package_object: Option<String>,
}

impl Capability {
    /// Reads a definition. Returns `None` if the object is of another kind.
    pub fn read(object: &Value) -> Option<Self> {
        Some(Self::of_kind(DefinitionKind::from_name(machinery::json::kind_of(object))?, object))
    }

    /// Returns the capability of a ServicePackage, which has the name of its package.
    pub fn of_package(object: &Value, package: String, description: String, schema: Option<JsonSchema>) -> Self {
        let plain = Self::of_kind(DefinitionKind::ServicePackage, &json!({"metadata": object.get("metadata")}));
        let declaration = schema.map_or(Declaration::Open, Declaration::Schema);
        Capability { name: package, package_object: Some(plain.name.clone()), description, declaration, ..plain }
    }

    /// Returns the name of the object that defines the capability.
    pub fn object_name(&self) -> &str {
        self.package_object.as_deref().unwrap_or(&self.name)
    }

    fn of_kind(kind: DefinitionKind, object: &Value) -> Self {
        let spec = object.get("spec").unwrap_or(&Value::Null);
        let text = |pointer: &str| spec.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
        let texts =
            |pointer: &str| machinery::json::items(spec, pointer).iter().filter_map(Value::as_str).map(str::to_owned);
        let labels = metadata::get(object, "labels").and_then(Value::as_object).into_iter().flatten();

        let mut type_name = text("/type").and_then(Type::parse);
        let mut resource = text("/definitionRef/name").map(str::to_owned);
        // Some platforms write a type where the resource belongs.
        if let Some(referenced) = resource.as_deref().and_then(Type::parse) {
            type_name = Some(referenced);
            resource = None;
        }
        if let Some((group, type_kind)) = text("/group").zip(text("/names/kind")) {
            let version = text("/version");
            type_name = Type::parse(&format!("{group}/{}.{type_kind}", version.unwrap_or("v1")))
                .map(|parsed| Type { version: parsed.version.filter(|_| version.is_some()), ..parsed });
            resource = text("/names/plural").map(|plural| format!("{}.{group}", plural.to_ascii_lowercase()));
        }
        if kind == DefinitionKind::ComponentDefinition {
            let declared = text("/workload/definition/apiVersion").zip(text("/workload/definition/kind"));
            type_name = declared.map(|(api_version, kind)| Type::of_kind(api_version, kind));
            resource = text("/workload/type").filter(|name| *name != AUTODETECT).map(str::to_owned);
        }
        Capability {
            role: kind.role(),
            kind,
            namespace: metadata::text(object, "namespace").to_owned(),
            name: metadata::text(object, "name").to_owned(),
            created: metadata::text(object, "creationTimestamp").to_owned(),
            description: columns::description(object).unwrap_or_default().trim().to_owned(),
            labels: labels.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))).collect(),
            is_built_in: metadata::get(object, "labels").is_some_and(|labels| labels.get(built_in::LABEL).is_some()),
            sets: Sets::of(object),
            writer: history::recorded_writer(object).and_then(Value::as_str).map(str::to_owned),
            type_name,
            resource,
            resource_version: text("/definitionRef/version").map(str::to_owned),
            declaration: declaration(spec),
            applies_to: texts("/appliesTo").chain(texts("/appliesToWorkloads")).collect(),
            conflicts_with: texts("/conflictsWith").collect(),
            allows_overlap: spec.get("allowComponentOverlap") == Some(&Value::Bool(true)),
            has_scope: text("/scope").is_some(),
            reference_path: text("/workloadRefPath").or(text("/workloadRefsPath")).map(str::to_owned),
            retention: Retention::marked_on(object),
            unimplemented: unimplemented_fields(spec),
            status_rules: StatusRules::in_spec(spec),
            render_settings: RenderSettings::of(object),
            package_object: None,
        }
    }

    /// Returns the template that makes the definition's objects, which need not be CUE.
    pub fn template(&self) -> Option<&Template> {
        match &self.declaration {
            Declaration::Template(template) => Some(template),
            _ if self.is_built_in && self.kind == DefinitionKind::Trait && self.type_name.is_none() => {
                built_in::template_of(&self.name)
            }
            _ => None,
        }
    }

    /// Whether the definition is of a v1alpha1 kind.
    pub fn is_older_kind(&self) -> bool {
        self.role.older_kind() == Some(self.kind)
    }

    /// Whether an ApplicationConfiguration can use the definition. The other definitions are only for KubeVela.
    pub fn is_for_configurations(&self) -> bool {
        self.kind != DefinitionKind::ComponentDefinition
            && !matches!(self.role, Role::Policy | Role::Step | Role::Service)
    }

    /// Whether the definition is that of a core workload type, such as Server.
    pub fn is_core_workload(&self) -> bool {
        let is_core = |name: &Type| name.group == GROUP && CORE_WORKLOAD_KINDS.contains(&name.kind.as_str());
        self.role == Role::Workload && self.is_for_configurations() && self.type_name.as_ref().is_some_and(is_core)
    }

    /// Whether both were read from a definition of the same kind, namespace and name.
    pub fn is(&self, other: &Capability) -> bool {
        (self.kind, &self.namespace, &self.name) == (other.kind, &other.namespace, &other.name)
    }

    /// Returns the stems of the definition's type and of its resource.
    pub(super) fn stems(&self) -> Vec<String> {
        let of_resource = self.resource.as_deref().map(split_resource).map(|(plural, group)| stem(plural, group));
        let mut stems: Vec<String> =
            self.type_name.iter().map(|name| stem(&name.kind, &name.group)).chain(of_resource).collect();
        stems.dedup();
        stems
    }

    /// Returns the kind that the definition points at, in the version that it names or else in the preferred one.
    pub fn served(&self, kinds: &dyn Kinds) -> Result<Option<Arc<ServedKind>>, Unavailable> {
        if self.is_older_kind() {
            return Ok(None);
        }
        let Some(resource) = self.resource.as_deref() else {
            let referenced = self.type_name.as_ref().filter(|_| matches!(self.declaration, Declaration::Resource));
            let Some(referenced) = referenced else { return Ok(None) };
            return Ok(kinds.kinds(&referenced.api_version())?.into_iter().find(|each| each.kind == referenced.kind));
        };
        let (plural, group) = split_resource(resource);
        let versions = match &self.resource_version {
            Some(version) => vec![version.clone()],
            None => kinds.versions(group)?,
        };
        for version in versions {
            let served = kinds.kinds(&join_api_version(group, &version))?;
            if let Some(found) = served.into_iter().find(|kind| kind.plural == plural) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Returns the schema of what a use may set. For a core workload type, that is a ComponentSchematic's spec.
    pub fn schema(&self, kinds: &dyn Kinds) -> Option<JsonSchema> {
        match &self.declaration {
            Declaration::Schema(schema) | Declaration::Parameters(schema) => Some(schema.clone()),
            Declaration::Resource => self.served(kinds).ok()??.schema.property("spec"),
            Declaration::Open if self.is_core_workload() => own_kinds::schematic_spec(),
            Declaration::Template(template) => template.pin()?.schema().cloned(),
            Declaration::Open => None,
        }
    }
}

fn unimplemented_fields(spec: &Value) -> Vec<&'static str> {
    let is_on = |field: &str| spec.get(field) == Some(&Value::Bool(true));
    let settings = [
        ("details", spec.pointer("/status/details").is_some_and(|text| text != "")),
        ("revisionEnabled", is_on("revisionEnabled")),
        ("manageWorkload", is_on("manageWorkload")),
        ("stage", spec.get("stage").is_some_and(|stage| stage == "PreDispatch" || stage == "PostDispatch")),
    ];
    settings.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name).collect()
}

/// Returns the schema's text or the list of parameters in the spec of a v1alpha1 definition.
pub fn declared_fields(spec: &Value) -> Option<&Value> {
    let spellings = ["/properties", "/parameters/properties", "/parameters", "/settings", "/workloadSettings"];
    spellings.into_iter().find_map(|pointer| spec.pointer(pointer))
}

fn declaration(spec: &Value) -> Declaration {
    if let Some(template) = Template::in_spec(spec) {
        return Declaration::Template(template);
    }
    if spec.pointer("/definitionRef/name").is_some_and(|name| name != "") {
        return Declaration::Resource;
    }
    match declared_fields(spec) {
        Some(Value::String(text)) => json_schema::read(text).map_or(Declaration::Open, Declaration::Schema),
        Some(Value::Array(list)) => Declaration::Parameters(JsonSchema::draft7(schema_of_parameters(list))),
        _ => Declaration::Open,
    }
}

fn schema_of_parameters(parameters: &[Value]) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for declared in parameters {
        let Some(name) = declared.get("name").and_then(Value::as_str) else { continue };
        let type_name = declared.get("type").and_then(Value::as_str).and_then(|name| PARAMETER_TYPE.resolve(name));
        let mut property = match type_name {
            Some("[]string") => json!({"type": "array", "items": {"type": "string"}}),
            Some(type_name) => json!({"type": type_name}),
            None => json!({}),
        };
        let default = parameter::default_of(declared);
        if default.is_none() && declared.get("required") == Some(&Value::Bool(true)) {
            required.push(name);
        }
        metadata::set_field(&mut property, "default", default);
        metadata::set_field(&mut property, "description", declared.get("description").cloned());
        properties.insert(name.to_owned(), property);
    }
    json!({"type": "object", "properties": properties, "required": required})
}
