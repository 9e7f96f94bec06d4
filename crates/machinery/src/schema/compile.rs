//! Compiles the JSON Schema that schemars derives into a [`Schema`].
//!
//! A keyword that nothing here would enforce is an error, so a declaration never promises more
//! than the server checks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::declare::{ANY_CASE, TOLERATES_DUPLICATES, UNION};
use super::metadata::Envelope;
use super::{
    Choices, Contents, ListShape, ListType, NumberFormat, NumberShape, ObjectShape, Schema, SchemaError, Shape,
    StringShape,
};
use crate::field::{Faults, Node};

impl Schema {
    /// Compiles the schema of a whole object. `T` declares all fields but `apiVersion`, `kind` and `metadata`.
    pub fn of_kind<T: JsonSchema>() -> Result<Schema, SchemaError> {
        static ENVELOPE: LazyLock<Result<Schema, SchemaError>> = LazyLock::new(Schema::of::<Envelope>);
        let mut schema = Schema::of::<T>()?;
        let (Shape::Object(kind), Shape::Object(envelope)) = (&mut schema.shape, ENVELOPE.clone()?.shape) else {
            return Err(SchemaError { path: T::schema_name().into(), problem: "a kind must be a struct".into() });
        };
        kind.properties.extend(envelope.properties);
        Ok(schema)
    }

    /// Compiles the schema of exactly what `T` declares.
    pub fn of<T: JsonSchema>() -> Result<Schema, SchemaError> {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        compile(settings.into_generator().into_root_schema_for::<T>().to_value(), T::schema_name().into())
    }
}

fn compile(source: Value, path: String) -> Result<Schema, SchemaError> {
    let mut keywords = match source {
        Value::Object(unread) => Keywords { unread, path },
        _ => return Err(SchemaError { path, problem: "declare free-form JSON as AnyJson".into() }),
    };
    keywords.unread.remove("title");
    let description = keywords.take::<String>("description")?.as_deref().map(unwrap_lines).unwrap_or_default();
    let schema = Schema { description, default: keywords.take("default")?, shape: keywords.shape()? };
    if let Some(keyword) = keywords.unread.keys().next() {
        return Err(keywords.error(format_args!("the keyword {keyword} is not supported here")));
    }
    if let Some(default) = &schema.default {
        let mut faults = Faults::default();
        schema.validate(Node::root(default), &mut faults);
        if !faults.is_empty() {
            return Err(keywords.error("the default is not a valid value"));
        }
    }
    Ok(schema)
}

/// Joins the lines of each paragraph. Doc comments are wrapped for the source file, and clients wrap for their own
/// screen.
fn unwrap_lines(text: &str) -> String {
    let paragraphs = text.split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "));
    paragraphs.collect::<Vec<_>>().join("\n\n")
}

/// One node of the derived schema, from which keywords are removed as they are understood.
struct Keywords {
    unread: Map<String, Value>,
    path: String,
}

impl Keywords {
    fn error(&self, problem: impl fmt::Display) -> SchemaError {
        SchemaError { path: self.path.clone(), problem: problem.to_string() }
    }

    fn take<T: DeserializeOwned>(&mut self, keyword: &str) -> Result<Option<T>, SchemaError> {
        let value = self.unread.remove(keyword).map(serde_json::from_value);
        value.transpose().map_err(|error| self.error(format_args!("{keyword}: {error}")))
    }

    fn flag(&mut self, keyword: &str) -> Result<bool, SchemaError> {
        Ok(self.take(keyword)?.unwrap_or(false))
    }

    /// Removes `type` and returns it without `null`. schemars makes an `Option` nullable, but here it is only optional,
    /// because nulls are pruned.
    fn type_name(&mut self) -> Option<Value> {
        match self.unread.remove("type")? {
            Value::Array(names) => names.into_iter().find(|name| name != "null"),
            name => Some(name),
        }
    }

    fn shape(&mut self) -> Result<Shape, SchemaError> {
        if let Some(alternatives) = self.take(UNION)? {
            return self.union(alternatives);
        }
        match self.type_name().as_ref().and_then(Value::as_str) {
            Some("boolean") => Ok(Shape::Boolean),
            Some("integer" | "number") => self.number().map(Shape::Number),
            Some("string") => self.string().map(Shape::String),
            Some("array") => self.list().map(Shape::List),
            Some("object") => match self.take("additionalProperties")? {
                Some(values) => Ok(Shape::Map(Box::new(compile(values, format!("{}.*", self.path))?))),
                None => self.object().map(Shape::Object),
            },
            None if self.flag("x-kubernetes-int-or-string")? => Ok(Shape::IntOrString),
            None if self.flag("x-kubernetes-preserve-unknown-fields")? => Ok(Shape::Any),
            _ => Err(self.error("it has no single type; recursive types and enums with data are not supported")),
        }
    }

    fn union(&self, sources: Vec<Value>) -> Result<Shape, SchemaError> {
        let mut alternatives = Vec::new();
        for source in sources {
            let alternative = compile(source, self.path.clone())?;
            match alternative.shape {
                Shape::Union(nested) => alternatives.extend(nested),
                Shape::Any => return Err(self.error("free-form JSON leaves no room for another dialect")),
                _ => alternatives.push(alternative),
            }
        }
        let union = Shape::Union(alternatives);
        let mut seen = BTreeSet::new();
        if union.type_names().into_iter().all(|name| seen.insert(if name == "integer" { "number" } else { name })) {
            Ok(union)
        } else {
            Err(self.error("two dialects take the same JSON type"))
        }
    }

    fn number(&mut self) -> Result<NumberShape, SchemaError> {
        let format = match self.take::<String>("format")?.as_deref() {
            Some("int32") => NumberFormat::Int32,
            Some("int64") => NumberFormat::Int64,
            Some("double") => NumberFormat::Double,
            _ => return Err(self.error("a number must be an i32, an i64 or an f64")),
        };
        Ok(NumberShape { format, minimum: self.take("minimum")?, maximum: self.take("maximum")? })
    }

    fn string(&mut self) -> Result<StringShape, SchemaError> {
        #[derive(Deserialize)]
        struct Spellings {
            names: Vec<String>,
            aliases: Vec<String>,
        }
        let choices = match self.take::<Vec<Option<String>>>("enum")? {
            Some(names) => Some(Choices::Exact(names.into_iter().flatten().collect())),
            None => self.take(ANY_CASE)?.map(|Spellings { names, aliases }| Choices::AnyCase { names, aliases }),
        };
        let pattern = self.take::<String>("pattern")?.map(|pattern| Regex::new(&pattern));
        let date_time = match self.take::<String>("format")?.as_deref() {
            None => false,
            Some("date-time") => true,
            Some(other) => return Err(self.error(format_args!("the format {other} is not supported"))),
        };
        Ok(StringShape {
            choices,
            pattern: pattern.transpose().map_err(|error| self.error(error))?,
            min_length: self.take("minLength")?.unwrap_or(0),
            max_length: self.take("maxLength")?,
            date_time,
            nullable: self.flag("nullable")?,
        })
    }

    fn list(&mut self) -> Result<ListShape, SchemaError> {
        let items = compile(self.take("items")?.unwrap_or_default(), format!("{}[]", self.path))?;
        let list_type = match self.take::<String>("x-kubernetes-list-type")?.as_deref() {
            None | Some("atomic") => ListType::Atomic,
            Some("set") => ListType::Set,
            Some("map") => {
                let keys: Vec<String> = self.take("x-kubernetes-list-map-keys")?.unwrap_or_default();
                let is_always_set = |key: &String| {
                    items.required().contains(key) || items.property(key).is_some_and(|key| key.default.is_some())
                };
                if keys.is_empty() || !keys.iter().all(is_always_set) {
                    return Err(self.error("a map list needs keys that are required or have defaults"));
                }
                ListType::Map(keys)
            }
            Some(other) => return Err(self.error(format_args!("there is no list type {other}"))),
        };
        Ok(ListShape {
            items: Box::new(items),
            list_type,
            tolerates_duplicates: self.flag(TOLERATES_DUPLICATES)?,
            min_items: self.take("minItems")?.unwrap_or(0),
        })
    }

    fn object(&mut self) -> Result<ObjectShape, SchemaError> {
        let mut properties = BTreeMap::new();
        for (name, source) in self.take::<Map<String, Value>>("properties")?.unwrap_or_default() {
            let property = compile(source, format!("{}.{name}", self.path))?;
            properties.insert(name, Arc::new(property));
        }
        let free_form = self.flag("x-kubernetes-preserve-unknown-fields")?;
        let contents = if free_form { Contents::FreeForm } else { Contents::Declared };
        Ok(ObjectShape {
            properties,
            required: self.take("required")?.unwrap_or_default(),
            contents,
            atomic: self.take::<String>("x-kubernetes-map-type")?.is_some_and(|map_type| map_type == "atomic"),
            defaulted: OnceLock::new(),
        })
    }
}
