//! Translates the syntax tree of a template's `parameter` to a JSON Schema.

mod builtins;
mod disjunct;
mod expand;
mod field_schema;
mod guard;
mod lists;
mod objects;
mod path;
mod pattern;
mod presence;
mod reference;
mod scope;
mod translator;

pub use path::ParameterPath;
pub use translator::{MAX_STEPS, translate};
