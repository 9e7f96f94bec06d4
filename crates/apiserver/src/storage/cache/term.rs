//! The facts about an object that objects and watchers are indexed by.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use machinery::encoded::Encoded;
use machinery::selector::{Filter, Operator};

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The hash of a name, a namespace, a label or a tag. An index only proposes candidates to a filter, so
/// a collision costs time and nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u64);

impl Term {
    pub fn namespace(namespace: &str) -> Self {
        Term(HASHER.hash_one(("namespace", namespace)))
    }

    pub fn name(name: &str) -> Self {
        Term(HASHER.hash_one(("name", name)))
    }

    fn label(key: &str, value: &str) -> Self {
        Term(HASHER.hash_one(("label", key, value)))
    }

    pub fn tag(tag: &str) -> Self {
        Term(HASHER.hash_one(("tag", tag)))
    }

    pub fn attach(object: Encoded, tags: &[String]) -> Encoded {
        object.with_tags(tags.iter().map(|tag| Term::tag(tag).0))
    }

    pub fn tags_of(object: &Encoded) -> impl Iterator<Item = Term> {
        object.tags().iter().copied().map(Term)
    }

    /// The object's name and labels.
    pub fn all_of(object: &Encoded) -> impl Iterator<Item = Term> {
        object.labels().iter().map(|(key, value)| Term::label(key, value)).chain([Term::name(object.name())])
    }

    /// Sets of terms such that every match of `filter` has one term from each.
    pub fn required_by(filter: &Filter) -> Vec<Vec<Term>> {
        if let Some(name) = filter.only_name() {
            return vec![vec![Term::name(name)]];
        }
        let listing = filter.labels.requirements().iter().filter(|requirement| requirement.operator == Operator::In);
        listing.map(|listed| listed.values.iter().map(|value| Term::label(&listed.key, value)).collect()).collect()
    }
}
