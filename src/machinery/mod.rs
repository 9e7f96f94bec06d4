//! The rules of Kubernetes objects that hold for every kind. Nothing here does I/O.

pub mod encoded;
pub mod field;
pub mod names;
pub mod selector;
pub mod status;
