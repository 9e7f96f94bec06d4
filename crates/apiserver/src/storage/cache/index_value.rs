//! The values by which objects and watchers are indexed.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use machinery::encoded::Encoded;
use machinery::selector::{Filter, Operator};

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The hash of a name, a namespace, a label or a tag. An index only proposes candidates to a filter, so a collision
/// costs time and nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IndexValue(u64);

impl IndexValue {
    /// The value for objects in this namespace.
    pub fn namespace(namespace: &str) -> Self {
        IndexValue(HASHER.hash_one(("namespace", namespace)))
    }

    /// The value for objects with this name.
    pub fn name(name: &str) -> Self {
        IndexValue(HASHER.hash_one(("name", name)))
    }

    fn label(key: &str, value: &str) -> Self {
        IndexValue(HASHER.hash_one(("label", key, value)))
    }

    /// The value for objects with this tag.
    pub fn tag(tag: &str) -> Self {
        IndexValue(HASHER.hash_one(("tag", tag)))
    }

    /// Stores the hashes of `tags` in the object.
    pub fn with_tags(object: Encoded, tags: &[String]) -> Encoded {
        object.with_tags(tags.iter().map(|tag| IndexValue::tag(tag).0))
    }

    /// The values of the object's tags.
    pub fn tags_of(object: &Encoded) -> impl Iterator<Item = IndexValue> {
        object.tags().iter().copied().map(IndexValue)
    }

    /// The values of the object's name and labels.
    pub fn name_and_labels_of(object: &Encoded) -> impl Iterator<Item = IndexValue> {
        object
            .labels()
            .iter()
            .map(|(key, value)| IndexValue::label(key, value))
            .chain([IndexValue::name(object.name())])
    }

    /// Returns sets of values such that every object that matches `filter` has one value from each set.
    pub fn required_by(filter: &Filter) -> Vec<Vec<IndexValue>> {
        if let Some(name) = filter.only_name() {
            return vec![vec![IndexValue::name(name)]];
        }
        let requirements = filter.labels.requirements().iter();
        requirements
            .filter(|requirement| requirement.operator == Operator::In)
            .map(|requirement| {
                requirement.values.iter().map(|value| IndexValue::label(&requirement.key, value)).collect()
            })
            .collect()
    }
}
