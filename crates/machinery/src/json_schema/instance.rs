//! The position of an evaluation in the checked value.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Budgeted, Step};
use crate::budget::Budget;
use crate::decode::MAX_DEPTH;

/// Copying this many bytes of a path costs one step. Findings keep their paths, so this bounds their memory too.
const COPIED_BYTES_PER_STEP: usize = 8;
const STEPS_PER_SUPPLIED_KEY: u64 = 3;

/// A borrowed [`Step`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepRef<'a> {
    Field(&'a str),
    Index(usize),
}

impl<'a> StepRef<'a> {
    /// Borrows a step.
    pub fn of(step: &'a Step) -> Self {
        match step {
            Step::Field(name) => StepRef::Field(name),
            Step::Index(index) => StepRef::Index(*index),
        }
    }

    /// Returns the child of `value` that this step leads to.
    pub fn find(self, value: &Value) -> Option<&Value> {
        match self {
            StepRef::Field(name) => value.get(name),
            StepRef::Index(index) => value.get(index),
        }
    }

    /// Returns the length of a field's name, or 0 for an index.
    pub fn bytes(self) -> usize {
        match self {
            StepRef::Field(name) => name.len(),
            StepRef::Index(_) => 0,
        }
    }
}

/// The tree of the paths that are filled in later.
#[derive(Default)]
pub struct SuppliedPaths<'a> {
    /// Whether a path ends here, so that anything below may be filled in.
    pub is_whole: bool,
    pub below: BTreeMap<StepRef<'a>, SuppliedPaths<'a>>,
}

impl<'a> SuppliedPaths<'a> {
    /// Builds the tree, or returns `None` if there are no paths.
    pub fn of(paths: &'a [Vec<Step>], budget: &mut Budget) -> Budgeted<Option<Self>> {
        let mut root = SuppliedPaths::default();
        for path in paths {
            budget.spend(1)?;
            let mut node = &mut root;
            // Paths are cut at the depth that no value exceeds, because dropping the tree recurses.
            for key in path.iter().take(MAX_DEPTH + 1).map(StepRef::of) {
                budget.spend(STEPS_PER_SUPPLIED_KEY)?;
                budget.spend_on_bytes(key.bytes())?;
                node = node.below.entry(key).or_default();
            }
            node.is_whole = true;
        }
        Ok((!paths.is_empty()).then_some(root))
    }
}

/// A value under evaluation, which JSON Schema calls an instance, with its position in the checked value.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub value: &'a Value,
    /// The supplied paths that end at, above or under this instance, if there are any.
    pub supplied: Option<&'a SuppliedPaths<'a>>,
    /// The schema that declares this instance outside any alternatives, which is where a CRD has its defaults.
    pub structure: &'a Value,
    parent: Option<(&'a Instance<'a>, StepRef<'a>)>,
}

impl<'a> Instance<'a> {
    /// Returns the instance for the whole checked value.
    pub fn root(value: &'a Value, supplied: Option<&'a SuppliedPaths<'a>>, structure: &'a Value) -> Self {
        Instance { value, supplied, structure, parent: None }
    }

    /// Returns the instance for one field or item of this one.
    pub fn child(&'a self, key: StepRef<'a>, value: &'a Value) -> Instance<'a> {
        let structure = match key {
            StepRef::Field(name) => self.declaration(name).or_else(|| self.structure.get("additionalProperties")),
            StepRef::Index(_) => self.structure.get("items"),
        };
        let structure = structure.unwrap_or(&Value::Null);
        Instance { value, supplied: self.supplied_at(key), structure, parent: Some((self, key)) }
    }

    /// Returns the structural schema's declaration of a field.
    pub fn declaration(&self, name: &str) -> Option<&'a Value> {
        self.structure.get("properties")?.get(name)
    }

    /// Returns the supplied paths that concern one field or item.
    pub fn supplied_at(&self, key: StepRef<'a>) -> Option<&'a SuppliedPaths<'a>> {
        self.supplied.and_then(|supplied| if supplied.is_whole { Some(supplied) } else { supplied.below.get(&key) })
    }

    /// Returns the path from the checked value to this instance.
    pub fn path(&self, budget: &mut Budget) -> Budgeted<Vec<Step>> {
        let mut path = Vec::new();
        let mut instance = self;
        while let Some((parent, key)) = instance.parent {
            budget.spend_on(1 + key.bytes() / COPIED_BYTES_PER_STEP)?;
            path.push(match key {
                StepRef::Field(name) => Step::Field(name.to_owned()),
                StepRef::Index(index) => Step::Index(index),
            });
            instance = parent;
        }
        path.reverse();
        Ok(path)
    }
}
