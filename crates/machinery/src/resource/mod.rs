//! How a kind is declared: a table entry, plus a strategy for what a schema cannot say.

mod normalize;
mod validate;

use serde_json::Value;

pub use self::normalize::Source;
pub use self::validate::same_content;
use crate::field::{Faults, Node};
use crate::metadata::set_field;
use crate::names::{self, NameRule};
use crate::schema::Schema;
use crate::status::Qualified;

/// One set of objects, in all the API versions that show it.
pub struct Resource {
    /// The API group, which is empty for the core group.
    pub group: &'static str,
    pub plural: &'static str,
    pub kind: &'static str,
    pub short_names: &'static [&'static str],
    pub categories: &'static [&'static str],
    pub namespaced: bool,
    pub name_rule: NameRule,
    /// The version in which objects are stored. It can hold all that the others can.
    pub storage_version: &'static str,
    pub versions: Vec<Version>,
    /// Needed unless all versions have the same fields.
    pub conversion: Option<Conversion>,
    /// The annotation in which the server records who last wrote the spec.
    pub writer_annotation: Option<&'static str>,
    /// Whoever sets or changes one of these annotations is recorded as the writer, as if they had changed the spec.
    pub annotations_with_writer: &'static [&'static str],
    /// Whether the writer's record [keeps their labels and annotations](crate::writer_record) when others change those.
    pub keeps_writers_metadata: bool,
    /// The subresources whose contents the server computes from an object on each request.
    pub computed_subresources: &'static [Subresource],
}

/// The name of a computed subresource, and the kind that discovery lists as its response.
#[derive(Clone, Copy, Debug)]
pub struct Subresource {
    pub name: &'static str,
    /// The response's `apiVersion`, such as `v1` or `autoscaling/v1`.
    pub api_version: &'static str,
    /// The response's `kind`.
    pub kind: &'static str,
    /// If this is set, the subresource also takes a `PUT` of any bytes, up to this many.
    pub max_upload_bytes: Option<usize>,
}

impl Subresource {
    /// Declares a subresource that can only be read.
    pub const fn new(name: &'static str, api_version: &'static str, kind: &'static str) -> Self {
        Subresource { name, api_version, kind, max_upload_bytes: None }
    }

    /// Returns the verbs that discovery lists.
    pub fn verbs(&self) -> &'static [&'static str] {
        if self.max_upload_bytes.is_some() { &["get", "update"] } else { &["get"] }
    }
}

/// Moves objects between the versions of one resource, losing nothing in either direction.
pub struct Conversion {
    /// Returns the object in the named version (`v1alpha1`), with its `apiVersion` set. It must
    /// take any JSON without failing.
    pub convert: fn(object: Value, version: &str) -> Value,
    /// The annotation in which an older version carries what it cannot show. It never reaches
    /// storage, so it does not count towards the size limit on annotations.
    pub annotation: &'static str,
    /// Reports what converting this object to the storage version would lose, such as the contents
    /// of a damaged annotation.
    pub check: fn(object: Node<'_>, faults: &mut Faults),
}

pub struct Version {
    pub name: &'static str,
    /// The whole object: `apiVersion`, `kind` and `metadata` included.
    pub schema: Schema,
    /// Whether there is a `/status` subresource. Without one, a status is written with the rest.
    pub has_status: bool,
    /// The short names that this version has in place of the resource's.
    pub short_names: Option<&'static [&'static str]>,
    /// Shown by `kubectl get` after the name. The age follows, unless it is among them.
    pub columns: &'static [Column],
    pub strategy: Strategy,
}

/// What is particular to one version of one kind.
#[derive(Clone, Copy)]
pub struct Strategy {
    /// Sets what the schema's defaults cannot. Runs after them, on objects of any shape.
    pub prepare: fn(object: &mut Value),
    /// Checks everything outside `metadata` and `status`. Runs after the schema's checks even if
    /// those failed, so that one reply lists every fault; it leaves wrong types to them.
    pub validate: fn(object: Node<'_>, faults: &mut Faults),
    /// The annotations that `validate` reads. It also runs when only one of these changes.
    pub annotations: &'static [&'static str],
}

impl Strategy {
    pub const SCHEMA_ONLY: Strategy = Strategy { prepare: |_| {}, validate: |_, _| {}, annotations: &[] };
}

pub struct Column {
    /// The heading, such as `Workload-Kind`. kubectl prints it in capitals.
    pub name: &'static str,
    /// `string`, `integer`, `number`, `boolean` or `date`.
    pub cell_type: &'static str,
    pub description: &'static str,
    /// Shown only by `-o wide`.
    pub wide: bool,
    pub cell: Cell,
}

impl Column {
    pub const AGE: Column = Column {
        name: "Age",
        cell_type: "date",
        description: "How long ago the object was created.",
        wide: false,
        cell: Cell::Age,
    };

    /// `columns`, and then the age unless it is among them.
    pub fn with_age(columns: &[Column]) -> impl Iterator<Item = &Column> {
        let has_age = columns.iter().any(|column| matches!(column.cell, Cell::Age));
        columns.iter().chain((!has_age).then_some(&Column::AGE))
    }
}

/// Where a column's values come from.
#[derive(Clone, Copy)]
pub enum Cell {
    /// The value at a JSON pointer.
    At(&'static str),
    /// The value at the first pointer, else at the second, which is a rarer spelling of it.
    AtEither(&'static str, &'static str),
    /// The value at a JSON pointer, written as JSON.
    Printed(&'static str),
    /// This field of the first entry that has it, in the list at the pointer.
    First(&'static str, &'static str),
    /// The time since creation, which a table works out for each reader.
    Age,
    /// The status of the condition of this type.
    Condition(&'static str),
    /// What no CRD could show.
    Computed(fn(object: &Value) -> Value),
}

impl Cell {
    /// Null for an empty cell.
    pub fn of(self, object: &Value) -> Value {
        let found = match self {
            Cell::Computed(compute) => return compute(object),
            Cell::At(pointer) => object.pointer(pointer),
            Cell::AtEither(usual, other) => object.pointer(usual).or_else(|| object.pointer(other)),
            Cell::Printed(pointer) => return object.pointer(pointer).map(Value::to_string).into(),
            Cell::First(list, field) => {
                object.pointer(list).and_then(Value::as_array).into_iter().flatten().find_map(|each| each.get(field))
            }
            Cell::Age => None,
            Cell::Condition(wanted) => {
                let mut conditions =
                    object.pointer("/status/conditions").and_then(Value::as_array).into_iter().flatten();
                conditions
                    .find(|each| each.get("type").is_some_and(|name| name == wanted))
                    .and_then(|each| each.get("status"))
            }
        };
        found.cloned().unwrap_or_default()
    }

    pub fn json_path(self) -> Option<String> {
        let path = |pointer: &str| pointer.replace('.', "\\.").replace('/', ".").replace("~1", "/");
        match self {
            Cell::At(pointer) | Cell::AtEither(pointer, _) | Cell::Printed(pointer) => Some(path(pointer)),
            Cell::First(list, field) => Some(format!("{}[*].{field}", path(list))),
            Cell::Age => Some(".metadata.creationTimestamp".to_owned()),
            Cell::Condition(wanted) => Some(format!(".status.conditions[?(@.type==\"{wanted}\")].status")),
            Cell::Computed(_) => None,
        }
    }
}

impl Resource {
    /// Declares a namespaced resource with one version, whose objects' names are DNS subdomains.
    pub fn new(group: &'static str, kind: &'static str, plural: &'static str, version: Version) -> Self {
        Resource {
            group,
            plural,
            kind,
            short_names: &[],
            categories: &[],
            namespaced: true,
            name_rule: names::dns_subdomain,
            storage_version: version.name,
            versions: vec![version],
            conversion: None,
            writer_annotation: None,
            annotations_with_writer: &[],
            keeps_writers_metadata: false,
            computed_subresources: &[],
        }
    }

    pub fn computed_subresource(&self, name: &str) -> Option<&'static Subresource> {
        self.computed_subresources.iter().find(|subresource| subresource.name == name)
    }

    pub fn qualified_plural(&self) -> Qualified<'static> {
        Qualified { name: self.plural, group: self.group }
    }

    pub fn qualified_kind(&self) -> Qualified<'static> {
        Qualified { name: self.kind, group: self.group }
    }

    pub fn singular(&self) -> String {
        self.kind.to_ascii_lowercase()
    }

    /// `group/version`, or the version alone in the core group.
    pub fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.to_owned() } else { format!("{}/{version}", self.group) }
    }

    pub fn convert(&self, mut object: Value, version: &str) -> Value {
        if self.versions.len() == 1 || version_of(&object) == version {
            return object;
        }
        if let Some(conversion) = &self.conversion {
            return (conversion.convert)(object, version);
        }
        set_field(&mut object, "apiVersion", Some(self.api_version(version).into()));
        object
    }
}

impl Version {
    /// A `status` in the schema turns on the subresource.
    pub fn new(name: &'static str, schema: Schema, columns: &'static [Column], strategy: Strategy) -> Self {
        Version { name, has_status: schema.property("status").is_some(), short_names: None, schema, columns, strategy }
    }
}

pub fn version_of(object: &Value) -> &str {
    object.get("apiVersion").and_then(Value::as_str).and_then(|text| text.rsplit('/').next()).unwrap_or_default()
}
