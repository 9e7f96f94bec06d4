//! A trait's `patch`, which is unified with an object as CUE, as the comments on its fields direct.
//!
//! | Comment | Effect |
//! |---|---|
//! | None | Lists are unified by position. A longer one extends the object's. |
//! | `+patchKey=name` | Items with the same `name` are unified, and the others are appended. Inner lists inherit it. |
//! | `+patchStrategy=retainKeys` | The value is replaced. In a list with a key, each matching item is. |
//! | `+patchStrategy=replace` | The list is replaced. |

use std::collections::{BTreeMap, HashMap, HashSet};

use cue::{Evaluator, Failure, FailureKind, Member, Shape, Value};
use machinery::field::{FieldPath, Path};

use super::Cause;

pub const STRATEGY: &str = "patchStrategy";
/// The limit bounds the stack of everything that walks a [`Tree`].
const MAX_DEPTH: usize = 48;
const MAX_KEY_DEPTH: usize = 16;
const KEY: &str = "patchKey";
const RETAIN_KEYS: &str = "retainKeys";

/// An object, taken apart as far as patches have reached into it.
#[derive(Clone)]
pub enum Tree<'a> {
    Whole(Value<'a>),
    Struct(BTreeMap<&'a str, Field<'a>>),
    /// `rest` constrains the items that a patch adds.
    List {
        items: Vec<Tree<'a>>,
        rest: Option<Value<'a>>,
    },
}

#[derive(Clone)]
pub struct Field<'a> {
    value: Tree<'a>,
    is_optional: bool,
}

/// The comments that apply to one field of a patch.
#[derive(Clone, Copy, Default)]
struct Directives<'a> {
    key: Option<&'a str>,
    strategy: Option<&'a str>,
}

/// What the items of a list have in the field that is their key.
enum Key {
    Missing,
    /// A scalar, written as JSON.
    Scalar(String),
    /// Anything else makes the lists unify by position.
    NotScalar,
    Unknown,
}

/// Returns the value of the last comment `+name=value`.
pub fn directive<'a>(comments: &[&'a str], name: &str) -> Option<&'a str> {
    let settings = comments.iter().filter_map(|comment| comment.split_once('='));
    let mut values = settings.filter(|(own, _)| own.trim() == name).map(|(_, value)| value.trim());
    values.rfind(|value| !value.contains(char::is_whitespace))
}

pub fn apply<'a>(evaluator: &'a Evaluator<'a>, object: &mut Tree<'a>, patch: Value<'a>) -> Result<(), Cause> {
    Patcher { evaluator, depth: 0 }.merge(object, patch, Directives::default(), Path::Root)
}

impl<'a> Tree<'a> {
    pub fn to_value(&self, evaluator: &'a Evaluator<'a>) -> Result<Value<'a>, Failure> {
        match self {
            Tree::Whole(value) => Ok(*value),
            Tree::Struct(fields) => {
                let present = fields.iter().filter(|(_, field)| !field.is_optional);
                let fields = present.map(|(name, field)| Ok((*name, field.value.to_value(evaluator)?)));
                evaluator.structure(&fields.collect::<Result<Vec<_>, Failure>>()?)
            }
            Tree::List { items, .. } => {
                let items = items.iter().map(|item| item.to_value(evaluator));
                evaluator.list(&items.collect::<Result<Vec<_>, _>>()?, true)
            }
        }
    }

    /// Replaces the value at a path of fields, and adds those that are missing. A value on the way that is no struct stays.
    pub fn set(&mut self, path: &[&'static str], value: Value<'a>) -> Result<(), Failure> {
        let Some((first, rest)) = path.split_first() else {
            *self = Tree::Whole(value);
            return Ok(());
        };
        self.open()?;
        let Tree::Struct(fields) = self else { return Ok(()) };
        let field = fields.entry(first).or_insert(Field { value: Tree::Struct(BTreeMap::new()), is_optional: false });
        field.is_optional = false;
        field.value.set(rest, value)
    }

    /// Takes the outermost level apart, if it is a struct or a list. Returns the shape of any other value.
    fn open(&mut self) -> Result<Option<Shape<'a>>, Failure> {
        let Tree::Whole(value) = self else { return Ok(None) };
        *self = match value.shape()? {
            Shape::Struct(members) => {
                let field =
                    |Member { name, value, is_optional }| (name, Field { value: Tree::Whole(value), is_optional });
                Tree::Struct(members.into_iter().map(field).collect())
            }
            Shape::List { items, rest } => Tree::List { items: items.into_iter().map(Tree::Whole).collect(), rest },
            other => return Ok(Some(other)),
        };
        Ok(None)
    }

    /// Reads the key of an item. Its name may have dots, which lead into structs.
    fn key(&mut self, name: &str) -> Result<Key, Failure> {
        let mut current = self;
        for step in name.splitn(MAX_KEY_DEPTH, '.') {
            if let Some(Shape::Unknown) = current.open()? {
                return Ok(Key::Unknown);
            }
            let Tree::Struct(fields) = current else { return Ok(Key::Missing) };
            let Some(field) = fields.get_mut(step) else { return Ok(Key::Missing) };
            current = &mut field.value;
        }
        Ok(match current.open()? {
            Some(Shape::Scalar(scalar)) => Key::Scalar(scalar.to_string()),
            Some(Shape::Unknown) => Key::Unknown,
            _ => Key::NotScalar,
        })
    }
}

/// The items of a patch, each at the position of the item that it is unified with. `None` leaves that one as it is.
enum Alignment<'a> {
    ByKey(Vec<Option<Value<'a>>>),
    ByPosition,
    Unknown,
}

struct Patcher<'a> {
    evaluator: &'a Evaluator<'a>,
    /// How many structs and lists the value that is being patched is inside of.
    depth: usize,
}

impl<'a> Patcher<'a> {
    fn merge(
        &self,
        tree: &mut Tree<'a>,
        patch: Value<'a>,
        directives: Directives<'a>,
        path: Path<'_>,
    ) -> Result<(), Cause> {
        if self.depth == MAX_DEPTH {
            return Err(Cause::PatchTooDeep);
        }
        let inside = Patcher { depth: self.depth + 1, ..*self };
        let shape = patch.shape()?;
        let is_list = matches!(shape, Shape::List { .. });
        if directives.strategy == Some(RETAIN_KEYS) && !is_list {
            *tree = Tree::Whole(patch);
            return Ok(());
        }
        let is_unknown = matches!(tree.open()?, Some(Shape::Unknown));
        match (&mut *tree, shape) {
            _ if is_unknown => {}
            (_, Shape::Unknown) => *tree = self.unknown()?,
            (Tree::Struct(fields), Shape::Struct(members)) => {
                inside.merge_fields(fields, members, directives.key, path)?
            }
            (Tree::List { .. }, Shape::List { .. }) if directives.strategy == Some("replace") => {
                *tree = Tree::Whole(patch)
            }
            (Tree::List { items, rest }, Shape::List { items: given, rest: given_rest }) => {
                let is_only_constraint = given.is_empty() && given_rest.is_some();
                let alignment =
                    if is_only_constraint { Alignment::ByPosition } else { self.align(items, &given, directives)? };
                let (aligned, given_rest) = match alignment {
                    Alignment::ByKey(aligned) => (aligned, None),
                    Alignment::ByPosition if given_rest.is_some() || given.len() >= items.len() => {
                        (given.into_iter().map(Some).collect(), given_rest)
                    }
                    Alignment::ByPosition => return self.unify(tree, patch, path),
                    Alignment::Unknown => {
                        *tree = self.unknown()?;
                        return Ok(());
                    }
                };
                inside.merge_items((items, *rest), (aligned, given_rest), directives.key, path)?;
                *rest = rest.filter(|_| given_rest.is_some());
            }
            _ => self.unify(tree, patch, path)?,
        }
        Ok(())
    }

    fn unknown(&self) -> Result<Tree<'a>, Failure> {
        self.evaluator.unknown_at(&[], "a patch").map(Tree::Whole)
    }

    /// Unifies without any strategy. The patch comes first, so that a conflict points at the trait's property.
    fn unify(&self, tree: &mut Tree<'a>, patch: Value<'a>, path: Path<'_>) -> Result<(), Cause> {
        let unified = self.evaluator.all_results(&[patch, tree.to_value(self.evaluator)?])?;
        unified.check().map_err(|failure| match failure.kind {
            FailureKind::Invalid => {
                Cause::Patch { path: FieldPath::from(path).join(failure.path.clone()), failure: Box::new(failure) }
            }
            _ => failure.into(),
        })?;
        *tree = Tree::Whole(unified);
        Ok(())
    }

    fn merge_fields(
        &self,
        fields: &mut BTreeMap<&'a str, Field<'a>>,
        patches: Vec<Member<'a>>,
        inherited_key: Option<&'a str>,
        path: Path<'_>,
    ) -> Result<(), Cause> {
        for Member { name, value, is_optional } in patches {
            let Some(field) = fields.get_mut(name) else {
                fields.insert(name, Field { value: Tree::Whole(value), is_optional });
                continue;
            };
            field.is_optional &= is_optional;
            // Optional fields may be recursive, so they are not followed.
            if field.is_optional {
                field.value = Tree::Whole(self.evaluator.all_results(&[value, field.value.to_value(self.evaluator)?])?);
                continue;
            }
            let comments = value.directives();
            let directives = Directives {
                key: directive(&comments, KEY).or(inherited_key),
                strategy: directive(&comments, STRATEGY),
            };
            self.merge(&mut field.value, value, directives, path.field(name))?;
        }
        Ok(())
    }

    fn merge_items(
        &self,
        (items, rest): (&mut Vec<Tree<'a>>, Option<Value<'a>>),
        (patches, patch_rest): (Vec<Option<Value<'a>>>, Option<Value<'a>>),
        key: Option<&'a str>,
        path: Path<'_>,
    ) -> Result<(), Cause> {
        let count = patches.len();
        for (index, patch) in patches.into_iter().enumerate() {
            match (items.get_mut(index), patch) {
                (Some(_), None) => {}
                (Some(item), Some(patch)) => {
                    self.merge(item, patch, Directives { key, strategy: None }, path.index(index))?
                }
                (None, patch) => {
                    let mut item = patch.map_or_else(|| Tree::Struct(BTreeMap::new()), Tree::Whole);
                    if let Some(rest) = rest {
                        self.unify(&mut item, rest, path.index(index))?;
                    }
                    items.push(item);
                }
            }
        }
        // A constraint on every item, as in `[...{a: 1}]`, takes no strategy.
        let Some(constraint) = patch_rest.filter(|rest| !rest.is_top()) else { return Ok(()) };
        let mut others = items.iter_mut().enumerate().skip(count);
        others.try_for_each(|(index, item)| self.merge(item, constraint, Directives::default(), path.index(index)))
    }

    /// Matches the items of a patch with an object's. As in KubeVela, an item of the patch that has no key is lost if
    /// another has one, and each of several keys is matched in a pass of its own.
    fn align(
        &self,
        items: &mut [Tree<'a>],
        given: &[Value<'a>],
        directives: Directives<'a>,
    ) -> Result<Alignment<'a>, Failure> {
        let Some(names) = directives.key.filter(|names| !names.is_empty()) else { return Ok(Alignment::ByPosition) };
        let mut aligned = Vec::new();
        let mut unmatched = HashMap::new();
        for name in names.split(',').filter(|_| !given.is_empty()) {
            self.evaluator.charge((items.len() + given.len()) * (1 + name.len() / 8))?;
            let mut has_key = false;
            for (index, patch) in given.iter().enumerate() {
                match Tree::Whole(*patch).key(name)? {
                    Key::Missing => continue,
                    Key::Scalar(key) => unmatched.insert((name, key), index),
                    Key::NotScalar => return Ok(Alignment::ByPosition),
                    Key::Unknown => return Ok(Alignment::Unknown),
                };
                has_key = true;
            }
            if !has_key {
                return Ok(Alignment::ByPosition);
            }
            for item in items.iter_mut() {
                let matching = match item.key(name)? {
                    Key::Missing => continue,
                    Key::Scalar(key) => unmatched.remove(&(name, key)).and_then(|index| given.get(index)),
                    Key::NotScalar => return Ok(Alignment::ByPosition),
                    Key::Unknown => return Ok(Alignment::Unknown),
                };
                if matching.is_some() && directives.strategy == Some(RETAIN_KEYS) {
                    *item = Tree::Struct(BTreeMap::new());
                }
                aligned.push(matching.copied());
            }
        }
        let unmatched: HashSet<usize> = unmatched.into_values().collect();
        let new = given.iter().enumerate().filter(|(index, _)| unmatched.contains(index));
        aligned.extend(new.map(|(_, patch)| Some(*patch)));
        Ok(Alignment::ByKey(aligned))
    }
}
