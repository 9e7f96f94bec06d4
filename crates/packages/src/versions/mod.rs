//! The rules for publishing a version beside others, and for moving from one version to another.

mod definition;
mod range;

use std::collections::BTreeSet;

use machinery::field::shorten;
use semver::Version;
use serde::{Deserialize, Serialize};

pub use definition::{TagError, TagMode, VersionDefinition};
pub use range::{BadRange, Range};

use crate::metadata::PackageType;

/// A message lists at most this many tags or categories.
const MAX_LISTED: usize = 10;

/// The edges that lead to a version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Upgrade {
    /// The version that this one follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Version>,
    /// The specification's `skips`: versions that may **not** upgrade to this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skips: Vec<Version>,
    /// OLM's `skips`: versions that **may** upgrade directly to this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub olm_skips: Vec<Version>,
    /// OLM's `olm.skipRange`: more versions that may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub olm_skip_range: Option<Range>,
}

/// All that the rules need to know of one version of a package. It can be stored, to spare reading the archive again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub version: Version,
    #[serde(rename = "type")]
    pub package_type: PackageType,
    #[serde(default)]
    pub categories: Vec<String>,
    #[serde(default)]
    pub upgrade: Upgrade,
    /// That of the service entity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version_definition: Option<VersionDefinition>,
}

/// Why a version may not be published.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PublishError {
    #[error("version {0} is already published, and a version never changes")]
    Exists(Version),
    #[error("version {other} is of the type {}, and all versions must have one type", .package_type.as_str())]
    TypeChanged { other: Version, package_type: PackageType },
    #[error("the categories may not change between versions, and version {other} has {}", list(.categories))]
    CategoriesChanged { other: Version, categories: Vec<String> },
    #[error(
        "version {later} replaces {earlier}, so their versionDefinition must have a tag in common; {earlier} has {}",
        list(.tags)
    )]
    NoCommonTag { earlier: Version, later: Version, tags: Vec<String> },
}

/// Why an instance or an operator may not move to another version.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoveError {
    #[error("version {to} is earlier than {from}, and a package cannot be downgraded")]
    Downgrade { from: Version, to: Version },
    #[error("version {to} skips {from}, which therefore cannot be upgraded to it")]
    Skipped { from: Version, to: Version },
    #[error("version {from} cannot be upgraded directly to {to}, which follows {allowed}")]
    NoEdge { from: Version, to: Version, allowed: String },
    #[error("{instance} runs {}, and version {to} of the package manages only {}", running(.tag), list(.tags))]
    UnmanagedTag { instance: String, tag: Option<String>, to: Version, tags: Vec<String> },
}

fn list(texts: &[String]) -> String {
    let shown: Vec<_> = texts.iter().take(MAX_LISTED).map(|text| format!("{:?}", shorten(text))).collect();
    match texts.len() {
        0 => "none".to_owned(),
        1..=MAX_LISTED => shown.join(", "),
        count => format!("{} and {} more", shown.join(", "), count - MAX_LISTED),
    }
}

fn running(tag: &Option<String>) -> String {
    tag.as_ref().map_or("no known version".to_owned(), |tag| format!("{:?}", shorten(tag)))
}

impl Release {
    fn tags(&self) -> &[String] {
        self.version_definition.as_ref().map_or(&[], |definition| &definition.tags)
    }
}

/// Orders versions so that a pre-release is the latest only if its package has no other kind of version.
pub fn rank(version: &Version) -> (bool, Version) {
    (version.pre.is_empty(), version.clone())
}

/// Returns every reason why `new` may not be published beside the other versions of its package.
pub fn check_publish<'a>(new: &Release, published: impl IntoIterator<Item = &'a Release>) -> Vec<PublishError> {
    let mut errors = Vec::new();
    for other in published {
        let version = || other.version.clone();
        let changed_categories = BTreeSet::from_iter(&new.categories) != BTreeSet::from_iter(&other.categories);
        let found = [
            (other.version == new.version).then(|| PublishError::Exists(version())),
            (other.package_type != new.package_type)
                .then(|| PublishError::TypeChanged { other: version(), package_type: other.package_type }),
            changed_categories
                .then(|| PublishError::CategoriesChanged { other: version(), categories: other.categories.clone() }),
            // Both directions are checked, so that the order of publishing makes no difference.
            lacks_common_tag(other, new).or_else(|| lacks_common_tag(new, other)),
        ];
        for error in found.into_iter().flatten() {
            if !errors.iter().any(|known| std::mem::discriminant(known) == std::mem::discriminant(&error)) {
                errors.push(error);
            }
        }
    }
    errors
}

fn lacks_common_tag(earlier: &Release, later: &Release) -> Option<PublishError> {
    let is_bound = later.upgrade.replaces.as_ref() == Some(&earlier.version) && !earlier.tags().is_empty();
    (is_bound && BTreeSet::from_iter(earlier.tags()).is_disjoint(&BTreeSet::from_iter(later.tags()))).then(|| {
        let tags = earlier.tags().to_vec();
        PublishError::NoCommonTag { earlier: earlier.version.clone(), later: later.version.clone(), tags }
    })
}

/// Checks that the edges of `to` allow a move from the version `from`. Staying at a version is always allowed.
///
/// A version that names its predecessors takes only those. One that names none, or that lists those which may not
/// upgrade to it, takes every other earlier version.
pub fn check_move(from: &Version, to: &Release) -> Result<(), MoveError> {
    let Upgrade { replaces, skips, olm_skips, olm_skip_range } = &to.upgrade;
    let (from, to) = (from.clone(), to.version.clone());
    if from == to {
        return Ok(());
    }
    if skips.contains(&from) {
        return Err(MoveError::Skipped { from, to });
    }
    let named: Vec<&Version> = replaces.iter().chain(olm_skips).collect();
    if named.contains(&&from) {
        return Ok(());
    }
    if from > to {
        return Err(MoveError::Downgrade { from, to });
    }
    let allowed: Vec<String> =
        named.iter().map(ToString::to_string).chain(olm_skip_range.iter().map(ToString::to_string)).collect();
    if allowed.is_empty() || !skips.is_empty() || olm_skip_range.as_ref().is_some_and(|range| range.contains(&from)) {
        return Ok(());
    }
    Err(MoveError::NoEdge { from, to, allowed: list(&allowed) })
}

/// Checks that `to` can manage an instance that runs `tag`, which [`VersionDefinition::tag_of`] finds. A version
/// without a definition manages every instance. `instance` names it in the message.
pub fn check_managed(instance: &str, tag: Option<&str>, to: &Release) -> Result<(), MoveError> {
    let tags = to.tags();
    if tags.is_empty() || tags.iter().any(|known| Some(known.as_str()) == tag) {
        return Ok(());
    }
    let (instance, tag) = (instance.to_owned(), tag.map(str::to_owned));
    Err(MoveError::UnmanagedTag { instance, tag, to: to.version.clone(), tags: tags.to_vec() })
}

/// Returns every reason why an operator may not move from `from` to `to`, while it runs `instances`. Each of those is a
/// name for messages, and the `spec` of a live service entity.
pub fn check_operator_move<'a>(
    from: &Release,
    to: &Release,
    instances: impl IntoIterator<Item = (&'a str, &'a serde_json::Value)>,
) -> Vec<MoveError> {
    let unmanaged = instances.into_iter().filter_map(|(name, values)| {
        // The instance was made under the old definition, whose path may be another.
        let mut definitions = from.version_definition.iter().chain(&to.version_definition);
        check_managed(name, definitions.find_map(|definition| definition.tag_of(values)).as_deref(), to).err()
    });
    check_move(&from.version, to).err().into_iter().chain(unmanaged).collect()
}
