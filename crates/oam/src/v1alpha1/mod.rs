//! The kinds that only v1alpha1 has.

pub mod component_schematic;
mod container;
pub mod kubevela;
pub mod parameter;
pub mod scope;
pub mod traits;
pub mod workload_type;
