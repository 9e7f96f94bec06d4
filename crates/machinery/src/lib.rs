//! The rules of Kubernetes objects that hold for every kind. Nothing here does I/O.

pub mod budget;
pub mod cause;
pub mod decode;
pub mod duration;
pub mod encoded;
pub mod field;
#[cfg(test)]
mod fuzz_tests;
pub mod hint;
pub mod json;
pub mod json_schema;
pub mod kinds;
pub mod metadata;
pub mod names;
pub mod ownership;
pub mod patch;
pub mod program;
pub mod quantity;
pub mod regex;
pub mod resource;
pub mod rfc3339;
pub mod schema;
pub mod selector;
pub mod status;
pub mod uid;
pub mod user;
pub mod writer_record;
