//! The two ways in which a definition names its next revision.

use machinery::field::{Faults, Node};
use machinery::resource::{Column, Version};
use machinery::schema::SchemaError;
use machinery::{metadata, names};
use schemars::JsonSchema;

use super::{annotation, annotation_path};
use crate::{V1BETA1, check};

/// The annotation that names a definition's next revision.
pub const REVISION_NAME: &str = "definitionrevision.oam.dev/name";

#[derive(JsonSchema)]
pub struct Versioned {
    /// Three numbers, such as `1.2.0`, that name the DefinitionRevision. It excludes the annotation
    /// `definitionrevision.oam.dev/name`.
    version: Option<String>,
}

/// Declares the v1beta1 version of a definition whose `validate` calls the checks in this module.
pub(super) fn version<T: JsonSchema>(
    columns: &'static [Column],
    validate: fn(Node<'_>, &mut Faults),
) -> Result<Version, SchemaError> {
    let mut version = crate::version::<T>(V1BETA1, columns, validate)?;
    version.strategy.annotations = &[REVISION_NAME];
    Ok(version)
}

/// Validates `spec.version`, which excludes the annotation [`REVISION_NAME`].
pub(super) fn validate_version(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    let version = spec.field("version");
    check::text_if_given(version, three_numbers, faults);
    if version.as_str().is_some_and(|text| !text.is_empty()) && annotation(object.value, REVISION_NAME).is_some() {
        faults.forbidden(version.path, format_args!("may not be given together with the annotation {REVISION_NAME}"));
    }
}

/// Validates the annotation [`REVISION_NAME`]. KubeVela checks it on every definition except that of a step.
pub(super) fn validate_revision_name(object: Node<'_>, faults: &mut Faults) {
    let Some(given) = annotation(object.value, REVISION_NAME) else { return };
    let name = format!("{}-v{given}", metadata::text(object.value, "name"));
    if let Some(problem) = names::qualified_name(&name) {
        let why = format_args!("the revision's name, NAME-vVALUE, is not valid: {problem}");
        faults.invalid(annotation_path(REVISION_NAME), &given.into(), why);
    }
}

fn three_numbers(text: &str) -> Option<&'static str> {
    let is_valid = text.split('.').count() == 3 && text.split('.').all(|part| part.parse::<i64>().is_ok());
    (!is_valid).then_some("must be three whole numbers with dots between, such as '1.2.0'")
}
