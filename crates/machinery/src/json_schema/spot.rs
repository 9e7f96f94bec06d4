//! Where in the checked value an evaluation is.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Outcome, Step};
use crate::budget::Budget;
use crate::decode::MAX_DEPTH;

/// One step pays for copying this many bytes of a path. Findings are kept, so this bounds their memory too.
const COPIED_BYTES_PER_STEP: usize = 8;
const STEPS_PER_SUPPLIED_KEY: u64 = 3;

/// A borrowed [`Step`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    Field(&'a str),
    Index(usize),
}

impl<'a> Key<'a> {
    pub fn of(step: &'a Step) -> Self {
        match step {
            Step::Field(name) => Key::Field(name),
            Step::Index(index) => Key::Index(*index),
        }
    }

    pub fn find(self, value: &Value) -> Option<&Value> {
        match self {
            Key::Field(name) => value.get(name),
            Key::Index(index) => value.get(index),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Key::Field(name) => name.len(),
            Key::Index(_) => 0,
        }
    }
}

/// The tree of the paths that are filled in later.
#[derive(Default)]
pub struct Supplied<'a> {
    /// A path ends here, so anything below may be filled.
    pub is_whole: bool,
    pub below: BTreeMap<Key<'a>, Supplied<'a>>,
}

impl<'a> Supplied<'a> {
    pub fn of(paths: &'a [Vec<Step>], budget: &mut Budget) -> Outcome<Option<Self>> {
        let mut root = Supplied::default();
        for path in paths {
            budget.spend(1)?;
            let mut node = &mut root;
            // No value is deeper, and dropping the tree recurses.
            for key in path.iter().take(MAX_DEPTH + 1).map(Key::of) {
                budget.spend(STEPS_PER_SUPPLIED_KEY)?;
                budget.spend_on_bytes(key.bytes())?;
                node = node.below.entry(key).or_default();
            }
            node.is_whole = true;
        }
        Ok((!paths.is_empty()).then_some(root))
    }
}

#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub value: &'a Value,
    /// The supplied paths that end at, above or under this spot, if there are any.
    pub supplied: Option<&'a Supplied<'a>>,
    /// The schema that declares this spot outside any alternatives, which is where a CRD has its defaults.
    pub structure: &'a Value,
    parent: Option<(&'a Spot<'a>, Key<'a>)>,
}

impl<'a> Spot<'a> {
    pub fn root(value: &'a Value, supplied: Option<&'a Supplied<'a>>, structure: &'a Value) -> Self {
        Spot { value, supplied, structure, parent: None }
    }

    pub fn child(&'a self, key: Key<'a>, value: &'a Value) -> Spot<'a> {
        let structure = match key {
            Key::Field(name) => self.declaration(name).or_else(|| self.structure.get("additionalProperties")),
            Key::Index(_) => self.structure.get("items"),
        };
        let structure = structure.unwrap_or(&Value::Null);
        Spot { value, supplied: self.supplied_at(key), structure, parent: Some((self, key)) }
    }

    pub fn declaration(&self, name: &str) -> Option<&'a Value> {
        self.structure.get("properties")?.get(name)
    }

    pub fn supplied_at(&self, key: Key<'a>) -> Option<&'a Supplied<'a>> {
        self.supplied.and_then(|supplied| if supplied.is_whole { Some(supplied) } else { supplied.below.get(&key) })
    }

    pub fn path(&self, budget: &mut Budget) -> Outcome<Vec<Step>> {
        let mut path = Vec::new();
        let mut spot = self;
        while let Some((parent, key)) = spot.parent {
            budget.spend_on(1 + key.bytes() / COPIED_BYTES_PER_STEP)?;
            path.push(match key {
                Key::Field(name) => Step::Field(name.to_owned()),
                Key::Index(index) => Step::Index(index),
            });
            spot = parent;
        }
        path.reverse();
        Ok(path)
    }
}
