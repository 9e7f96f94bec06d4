//! Types and helpers for declaring a kind, beyond plain Rust types.
//!
//! An `Option` field is optional and any other is required. Defaults and Kubernetes' own keywords
//! are given as `#[schemars(extend("default" = 1, "x-kubernetes-list-type" = "set"))]`. A unit enum
//! whose variants have no doc comments is an exact enum.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

pub(super) const ANY_CASE: &str = "x-any-case";
pub(super) const TOLERATES_DUPLICATES: &str = "x-tolerates-duplicates";
pub(super) const UNION: &str = "x-union";

macro_rules! fixed_schema {
    ($(#[$doc:meta])* $name:ident = $schema:tt) => {
        $(#[$doc])*
        pub enum $name {}

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

fixed_schema! {
    /// Any JSON value, kept as written.
    AnyJson = {"x-kubernetes-preserve-unknown-fields": true}
}

fixed_schema! {
    /// Any JSON object, kept as written.
    AnyObject = {"type": "object", "x-kubernetes-preserve-unknown-fields": true}
}

fixed_schema! {
    /// An integer or a string.
    IntOrString = {"x-kubernetes-int-or-string": true}
}

fixed_schema! {
    /// An RFC 3339 timestamp.
    Time = {"type": "string", "format": "date-time"}
}

/// A field with two forms, which are told apart by their JSON type.
pub struct Either<A, B>(PhantomData<(A, B)>);

impl<A: JsonSchema, B: JsonSchema> JsonSchema for Either<A, B> {
    fn schema_name() -> Cow<'static, str> {
        format!("Either<{}, {}>", A::schema_id(), B::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({UNION: [generator.subschema_for::<A>(), generator.subschema_for::<B>()]})
    }
}

/// An enum that takes any letter case, and other spellings of its names.
pub struct AnyCase {
    pub names: &'static [&'static str],
    /// Pairs of a spelling and the name that it means.
    pub aliases: &'static [(&'static str, &'static str)],
}

impl AnyCase {
    /// Returns the name that `text` means.
    pub fn resolve(&self, text: &str) -> Option<&'static str> {
        let mut spellings = self.names.iter().map(|name| (*name, *name)).chain(self.aliases.iter().copied());
        spellings.find(|(spelling, _)| spelling.eq_ignore_ascii_case(text)).map(|(_, name)| name)
    }

    /// Restricts a string field: `#[schemars(transform = PROTOCOL.only())]`.
    pub fn only(&self) -> impl FnMut(&mut Schema) {
        |schema| {
            let aliases: Vec<&str> = self.aliases.iter().map(|(spelling, _)| *spelling).collect();
            schema.insert(ANY_CASE.to_owned(), json!({"names": self.names, "aliases": aliases}));
        }
    }
}

/// Makes each [`AnyCase`] field under a declaration an exact enum, so that a version without that
/// dialect can share types with one that has it: `#[schemars(transform = exact_case)]`.
pub fn exact_case(schema: &mut Schema) {
    if let Some(names) = schema.remove(ANY_CASE).as_ref().and_then(|spellings| spellings.get("names")) {
        schema.insert("enum".to_owned(), names.clone());
    }
    transform_subschemas(&mut exact_case, schema);
}
