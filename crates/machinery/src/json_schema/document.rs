//! A schema document, and the resolution of its references. Nothing outside the document is ever read.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Step;

/// A longer `$id` is ignored. Each `$id` repeats its base URI, so this bounds their memory.
const MAX_URI_BYTES: usize = 256;

/// The rules by which a document is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Draft7,
    Kubernetes,
}

/// The path from a document's root to a value in it. Paths share the steps that they have in common.
#[derive(Clone, Debug, Default)]
pub struct SchemaPath(Option<Arc<(SchemaPath, Step)>>);

impl SchemaPath {
    /// Returns this path extended by a field name.
    pub fn field(&self, name: &str) -> SchemaPath {
        SchemaPath(Some(Arc::new((self.clone(), Step::Field(name.to_owned())))))
    }

    /// Returns this path extended by a list index.
    pub fn index(&self, index: usize) -> SchemaPath {
        SchemaPath(Some(Arc::new((self.clone(), Step::Index(index)))))
    }

    /// Returns the value that this path leads to from `root`.
    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        match self.0.as_deref() {
            None => Some(root),
            Some((parent, Step::Field(name))) => parent.find(root)?.get(name),
            Some((parent, Step::Index(index))) => parent.find(root)?.get(index),
        }
    }

    /// Returns the size of the path, which measures the work of [`Self::find`].
    pub fn bytes(&self) -> usize {
        match self.0.as_deref() {
            None => 0,
            Some((parent, Step::Field(name))) => parent.bytes() + size_of::<Step>() + name.len(),
            Some((parent, Step::Index(_))) => parent.bytes() + size_of::<Step>(),
        }
    }
}

/// The JSON of a schema and of everything that it refers to.
pub struct Document {
    pub root: LazyLock<Value, Box<dyn FnOnce() -> Value + Send>>,
    pub dialect: Dialect,
    identifiers: OnceLock<Identifiers>,
}

impl fmt::Debug for Document {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Document").field("dialect", &self.dialect).finish_non_exhaustive()
    }
}

impl Document {
    /// Makes a document that calls `root` when it is first read.
    pub fn new(root: impl FnOnce() -> Value + Send + 'static, dialect: Dialect) -> Self {
        let root = LazyLock::new(Box::new(root) as Box<_>);
        Document { root, dialect, identifiers: OnceLock::new() }
    }

    /// Returns the target of a `$ref`. A reference that is borrowed from the document is resolved against the `$id`
    /// around it, and any other against the `$id` of the root.
    pub fn resolve(&self, reference: &str) -> Option<(SchemaPath, &Value)> {
        let (uri, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let (anchor, pointer) = if fragment.starts_with('/') { ("", &*fragment) } else { (&*fragment, "") };
        let mut schema_path = match self.dialect {
            Dialect::Draft7 => {
                self.identifiers.get_or_init(|| Identifiers::of(&self.root)).find(reference, uri, anchor)?
            }
            Dialect::Kubernetes if uri.is_empty() && anchor.is_empty() => SchemaPath::default(),
            Dialect::Kubernetes => return None,
        };
        let mut value = schema_path.find(&self.root)?;
        for token in pointer.split('/').skip(1) {
            if let Value::Array(items) = value {
                let index = token.parse().ok()?;
                schema_path = schema_path.index(index);
                value = items.get(index)?;
            } else {
                let name = token.replace("~1", "/").replace("~0", "~");
                schema_path = schema_path.field(&name);
                value = value.get(&name)?;
            }
        }
        Some((schema_path, value))
    }
}

/// The index of a document's `$id` keywords.
#[derive(Default)]
struct Identifiers {
    root_base: Arc<str>,
    /// The paths of subschemas, by base URI and anchor.
    schema_paths: HashMap<(Arc<str>, String), SchemaPath>,
    /// The base URI of each `$ref`, by the address of its text.
    bases: HashMap<usize, Arc<str>>,
}

impl Identifiers {
    fn of(root: &Value) -> Self {
        let root_base: Arc<str> = identifier(root, "").map(|(base, _)| base).unwrap_or_default();
        let mut identifiers = Identifiers { root_base: root_base.clone(), ..Identifiers::default() };
        identifiers.schema_paths.insert((root_base, String::new()), SchemaPath::default());
        identifiers.gather(root, &SchemaPath::default(), &Arc::default());
        identifiers
    }

    fn gather(&mut self, schema: &Value, schema_path: &SchemaPath, base: &Arc<str>) {
        let mut base = base.clone();
        if let Some((own_base, anchor)) = identifier(schema, &base) {
            self.schema_paths.entry((own_base.clone(), anchor.to_owned())).or_insert_with(|| schema_path.clone());
            base = own_base;
        }
        for (index, item) in schema.as_array().into_iter().flatten().enumerate().filter(|(_, item)| item.is_object()) {
            self.gather(item, &schema_path.index(index), &base);
        }
        for (keyword, argument) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), argument) {
                ("$ref", Value::String(text)) if schema_path.0.is_some() && !base.is_empty() => {
                    self.bases.insert(text.as_ptr().addr(), base.clone());
                }
                ("const" | "default" | "enum" | "examples", _) => {}
                (
                    "$defs" | "definitions" | "dependencies" | "patternProperties" | "properties",
                    Value::Object(named),
                ) => {
                    let schema_path = schema_path.field(keyword);
                    named.iter().for_each(|(name, schema)| self.gather(schema, &schema_path.field(name), &base));
                }
                (_, Value::Array(_) | Value::Object(_)) => self.gather(argument, &schema_path.field(keyword), &base),
                _ => {}
            }
        }
    }

    fn find(&self, reference: &str, uri: &str, anchor: &str) -> Option<SchemaPath> {
        let base = self.bases.get(&reference.as_ptr().addr()).unwrap_or(&self.root_base);
        self.schema_paths.get(&(join(base, uri).into(), anchor.to_owned())).cloned()
    }
}

/// Returns the base URI and the anchor that a schema gives itself with `$id`.
fn identifier<'a>(schema: &'a Value, base: &str) -> Option<(Arc<str>, &'a str)> {
    let id = schema.get("$id")?.as_str()?;
    let (uri, anchor) = id.split_once('#').unwrap_or((id, ""));
    let uri = join(base, uri);
    (uri.len() <= MAX_URI_BYTES).then(|| (uri.into(), anchor))
}

/// Resolves a URI against a base, except for `..` segments.
fn join(base: &str, uri: &str) -> String {
    if uri.is_empty() {
        base.to_owned()
    } else if uri.split('/').next().is_some_and(|first| first.contains(':')) {
        uri.to_owned()
    } else if uri.starts_with('/') {
        let origin: Vec<_> = base.split('/').take(if base.contains("://") { 3 } else { 0 }).collect();
        origin.join("/") + uri
    } else {
        base.trim_end_matches(|letter| letter != '/').to_owned() + uri.trim_start_matches("./")
    }
}
