//! `versionDefinition`: the versions of the software that an instance may run, and the field that selects one.

use machinery::field::{Step, shorten};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::list;
use crate::field_path;

/// What a tag replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TagMode {
    /// The whole value.
    Tag,
    /// The tag of the image that the value names.
    Url,
}

/// The tags among which an instance may move freely. Its functions take an instance's values, which are its `spec`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VersionDefinition {
    pub mode: TagMode,
    /// A dotted path that starts with `spec.`.
    pub path: String,
    pub tags: Vec<String>,
    /// What to tell a user who upgrades. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
}

/// Why an instance cannot take a tag.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TagError {
    #[error("{:?} is not a version that the package offers; it has {}", shorten(.tag), list(.tags))]
    Unlisted { tag: String, tags: Vec<String> },
    #[error("the instance runs {:?}, which cannot be changed to any of {}", shorten(.tag), list(.tags))]
    Incompatible { tag: String, tags: Vec<String> },
    #[error("there is no image at {} whose tag could be replaced", shorten(.0))]
    NoImage(String),
}

impl VersionDefinition {
    /// Returns the path from an instance's values, or `None` if it is malformed.
    pub fn steps(&self) -> Option<Vec<Step>> {
        field_path::parse(self.path.strip_prefix("spec.")?)
    }

    /// Returns the tag that some values select, whether or not it is listed.
    pub fn tag_of(&self, values: &Value) -> Option<String> {
        match (self.mode, field_path::find(values, &self.steps()?)?) {
            (TagMode::Url, Value::String(image)) => split_image(image).1.map(str::to_owned),
            (TagMode::Tag, Value::String(tag)) => Some(tag.clone()).filter(|tag| !tag.is_empty()),
            (TagMode::Tag, Value::Number(number)) => Some(number.to_string()),
            _ => None,
        }
    }

    /// Makes merged values select a listed tag. After an error they are unchanged.
    pub fn apply(&self, values: &mut Value, tag: &str) -> Result<(), TagError> {
        self.check_listed(tag)?;
        let no_image = || TagError::NoImage(self.path.clone());
        let steps = self.steps().ok_or_else(no_image)?;
        let new = match (self.mode, field_path::find(values, &steps)) {
            // The field's schema wants a number if its value is one.
            (TagMode::Tag, Some(Value::Number(_))) => tag.parse::<u64>().map_or_else(|_| tag.into(), Value::from),
            (TagMode::Tag, _) => tag.into(),
            (TagMode::Url, Some(Value::String(image))) if !image.is_empty() => {
                format!("{}:{tag}", split_image(image).0).into()
            }
            (TagMode::Url, _) => return Err(no_image()),
        };
        let mut changed = values.clone();
        field_path::set(&mut changed, &steps, new).ok_or_else(no_image)?;
        *values = changed;
        Ok(())
    }

    /// Checks that an instance may change from the merged values `old` to `new`. A new instance has no old ones.
    pub fn check_change(&self, old: Option<&Value>, new: &Value) -> Result<(), TagError> {
        let before = old.and_then(|old| self.tag_of(old));
        let Some(after) = self.tag_of(new).filter(|after| Some(after) != before.as_ref()) else { return Ok(()) };
        self.check_listed(&after)?;
        match before {
            Some(tag) if !self.tags.contains(&tag) => Err(TagError::Incompatible { tag, tags: self.tags.clone() }),
            _ => Ok(()),
        }
    }

    fn check_listed(&self, tag: &str) -> Result<(), TagError> {
        match self.tags.iter().any(|listed| listed == tag) {
            true => Ok(()),
            false => Err(TagError::Unlisted { tag: tag.to_owned(), tags: self.tags.clone() }),
        }
    }
}

/// Returns an image's repository and its tag. Its digest is dropped, since it would outweigh any new tag.
fn split_image(image: &str) -> (&str, Option<&str>) {
    let named = image.split_once('@').map_or(image, |(named, _)| named);
    match named.rsplit_once(':') {
        // A colon before a slash belongs to the registry's port.
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
        _ => (named, None),
    }
}
