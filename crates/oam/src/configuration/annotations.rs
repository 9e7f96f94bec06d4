//! The annotations by which users tell the controller how to treat a configuration.

use machinery::metadata::{self, annotation};
use serde_json::Value;

/// With the value `true`, the configuration adopts the objects that it renders and that exist without an owner.
pub const ADOPT: &str = "oam.dev/adopt";
/// With any value but `false`, the controller changes and repairs nothing.
pub const SUSPEND: &str = "oam.dev/suspend";
/// The tokens of the batches that may go on, or of a failed release to try again, separated by commas.
pub const APPROVE: &str = "oam.dev/approve";

pub fn may_adopt(configuration: &Value) -> bool {
    annotation(configuration, ADOPT) == Some("true")
}

/// A mistyped value suspends too, because whoever sets the annotation wants nothing to change.
pub fn is_suspended(configuration: &Value) -> bool {
    annotation(configuration, SUSPEND).is_some_and(|value| value != "false")
}

pub fn is_approved(configuration: &Value, token: &str) -> bool {
    annotation(configuration, APPROVE).is_some_and(|tokens| tokens.split(',').any(|given| given.trim() == token))
}

/// Returns the token that has a failed release tried again. The uid tells it from the token of an earlier configuration
/// of the same name.
pub fn retry_token(configuration: &Value, release: i64) -> String {
    let uid: String = metadata::text(configuration, "uid").chars().take(8).collect();
    format!("retry/{release}/{uid}")
}

/// Returns each of these annotations whose value is neither `true` nor `false`, with what that value counts as.
pub(crate) fn unclear_values(configuration: &Value) -> impl Iterator<Item = (&'static str, &str, bool)> {
    [(ADOPT, false), (SUSPEND, true)].into_iter().filter_map(|(key, counts_as)| {
        let value = annotation(configuration, key).filter(|value| !["true", "false"].contains(value))?;
        Some((key, value, counts_as))
    })
}
