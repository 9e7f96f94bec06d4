//! Which Applications an object belongs to. Each is named as NAMESPACE/NAME.

use machinery::metadata::annotation;
use serde_json::Value;

use super::{NAME_LABEL, NAMESPACE_LABEL};
use crate::render::label;

pub const SHARED_BY: &str = "app.oam.dev/shared-by";

/// Returns the Application that controls an object.
pub fn controller_of(live: &Value) -> Option<String> {
    Some(format!("{}/{}", label(live, NAMESPACE_LABEL)?, label(live, NAME_LABEL)?))
}

/// Returns the Applications that have an object under a `shared-resource` policy.
pub fn sharers_of(live: &Value) -> Vec<&str> {
    annotation(live, SHARED_BY).unwrap_or_default().split(',').filter(|sharer| !sharer.is_empty()).collect()
}
