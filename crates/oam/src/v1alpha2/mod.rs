//! The kinds that v1alpha2 introduced.

pub mod component;
pub mod containerized_workload;
pub mod definitions;
pub mod health_scope;
pub mod history;
pub mod kinds;
pub mod manual_scaler;
pub mod schematic;
