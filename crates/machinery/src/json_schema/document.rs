//! A schema document, and where its references lead. Nothing outside it is ever read.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Step;

/// A longer `$id` names nothing. Each one repeats its base, so this bounds their memory.
const MAX_URI_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Draft7,
    Kubernetes,
}

/// The way from a document's root to a value in it. Places share the steps that they have in common.
#[derive(Clone, Debug, Default)]
pub struct Place(Option<Arc<(Place, Step)>>);

impl Place {
    pub fn field(&self, name: &str) -> Place {
        Place(Some(Arc::new((self.clone(), Step::Field(name.to_owned())))))
    }

    pub fn index(&self, index: usize) -> Place {
        Place(Some(Arc::new((self.clone(), Step::Index(index)))))
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        match self.0.as_deref() {
            None => Some(root),
            Some((parent, Step::Field(name))) => parent.find(root)?.get(name),
            Some((parent, Step::Index(index))) => parent.find(root)?.get(index),
        }
    }

    /// A measure of the work of finding it.
    pub fn bytes(&self) -> usize {
        match self.0.as_deref() {
            None => 0,
            Some((parent, Step::Field(name))) => parent.bytes() + size_of::<Step>() + name.len(),
            Some((parent, Step::Index(_))) => parent.bytes() + size_of::<Step>(),
        }
    }
}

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
    pub fn new(root: impl FnOnce() -> Value + Send + 'static, dialect: Dialect) -> Self {
        let root = LazyLock::new(Box::new(root) as Box<_>);
        Document { root, dialect, identifiers: OnceLock::new() }
    }

    /// A reference borrowed from the document is read against the `$id` around it, any other against the root's.
    pub fn resolve(&self, reference: &str) -> Option<(Place, &Value)> {
        let (uri, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let (anchor, pointer) = if fragment.starts_with('/') { ("", &*fragment) } else { (&*fragment, "") };
        let mut place = match self.dialect {
            Dialect::Draft7 => {
                self.identifiers.get_or_init(|| Identifiers::of(&self.root)).find(reference, uri, anchor)?
            }
            Dialect::Kubernetes => (uri.is_empty() && anchor.is_empty()).then(Place::default)?,
        };
        let mut value = place.find(&self.root)?;
        for token in pointer.split('/').skip(1) {
            (place, value) = if let Value::Array(items) = value {
                let index = token.parse().ok()?;
                (place.index(index), items.get(index)?)
            } else {
                let name = token.replace("~1", "/").replace("~0", "~");
                (place.field(&name), value.get(&name)?)
            };
        }
        Some((place, value))
    }
}

/// What a document's uses of `$id` say.
#[derive(Default)]
struct Identifiers {
    root_base: Arc<str>,
    /// The places of subschemas, by base URI and anchor.
    places: HashMap<(Arc<str>, String), Place>,
    /// The base URI of each `$ref`, by the address of its text.
    bases: HashMap<usize, Arc<str>>,
}

impl Identifiers {
    fn of(root: &Value) -> Self {
        let root_base: Arc<str> = identifier(root, "").map(|(base, _)| base).unwrap_or_default();
        let mut identifiers = Identifiers { root_base: root_base.clone(), ..Identifiers::default() };
        identifiers.places.insert((root_base, String::new()), Place::default());
        identifiers.gather(root, &Place::default(), &Arc::default());
        identifiers
    }

    fn gather(&mut self, schema: &Value, place: &Place, base: &Arc<str>) {
        let mut base = base.clone();
        if let Some((own_base, anchor)) = identifier(schema, &base) {
            self.places.entry((own_base.clone(), anchor.to_owned())).or_insert_with(|| place.clone());
            base = own_base;
        }
        for (index, item) in schema.as_array().into_iter().flatten().enumerate().filter(|(_, item)| item.is_object()) {
            self.gather(item, &place.index(index), &base);
        }
        for (keyword, argument) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), argument) {
                ("$ref", Value::String(text)) if place.0.is_some() && !base.is_empty() => {
                    self.bases.insert(text.as_ptr().addr(), base.clone());
                }
                ("const" | "default" | "enum" | "examples", _) => {}
                (
                    "$defs" | "definitions" | "dependencies" | "patternProperties" | "properties",
                    Value::Object(named),
                ) => {
                    let place = place.field(keyword);
                    named.iter().for_each(|(name, schema)| self.gather(schema, &place.field(name), &base));
                }
                (_, Value::Array(_) | Value::Object(_)) => self.gather(argument, &place.field(keyword), &base),
                _ => {}
            }
        }
    }

    fn find(&self, reference: &str, uri: &str, anchor: &str) -> Option<Place> {
        let base = self.bases.get(&reference.as_ptr().addr()).unwrap_or(&self.root_base);
        self.places.get(&(join(base, uri).into(), anchor.to_owned())).cloned()
    }
}

/// The base URI and the anchor that a schema gives itself.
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
