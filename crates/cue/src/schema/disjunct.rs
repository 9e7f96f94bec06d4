//! A disjunct is one alternative of a value. Every expression expands to a list of them, and `&` combines them in
//! pairs.

use std::rc::Rc;

use serde_json::Value;

use super::guard::Condition;
use super::scope::Scope;
use crate::kinds::Kinds;
use crate::syntax::{List, Struct};

impl Kinds {
    pub fn of(value: &Value) -> Kinds {
        match value {
            Value::Null => Kinds::NULL,
            Value::Bool(_) => Kinds::BOOL,
            Value::Number(number) if number.is_f64() => Kinds::FLOAT,
            Value::Number(_) => Kinds::INT,
            Value::String(_) => Kinds::STRING,
            Value::Array(_) => Kinds::LIST,
            Value::Object(_) => Kinds::STRUCT,
        }
    }

    pub fn among(disjuncts: &[Disjunct<'_>]) -> Kinds {
        disjuncts.iter().fold(Kinds::NONE, |kinds, disjunct| kinds.or(disjunct.kinds))
    }

    /// Returns the value of the keyword `type`. A float may be whole, since `1.0` reaches us as `1`.
    pub fn keyword(self) -> Option<Value> {
        let number = if self.overlaps(Kinds::FLOAT) { "number" } else { "integer" };
        let named = [
            (Kinds::STRING, "string"),
            (Kinds::NUMBER, number),
            (Kinds::BOOL, "boolean"),
            (Kinds::LIST, "array"),
            (Kinds::STRUCT, "object"),
            (Kinds::NULL, "null"),
        ];
        let names: Vec<_> =
            named.into_iter().filter(|(kinds, _)| self.overlaps(*kinds)).map(|(_, name)| name).collect();
        match names.as_slice() {
            _ if self == Kinds::JSON => None,
            [only] => Some((*only).into()),
            _ => Some(names.into()),
        }
    }
}

/// Whether a disjunct is its value's default. In `&`, the later variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DefaultMark {
    Unmarked,
    Default,
    Other,
}

/// Identifies one use of a definition or of `close`. A field is allowed only if some struct with this ID declares it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CloseId {
    pub id: usize,
    /// Whether this use closes nested structs too, as a definition does.
    pub is_deep: bool,
}

/// A struct or a list as written, with what applies to it where it is used.
pub struct ScopedLiteral<'a, T> {
    pub body: &'a T,
    pub scope: Scope<'a>,
    pub close_ids: Vec<CloseId>,
    /// The conditions under which the literal applies. `None` stands for a condition that cannot be translated.
    pub guard: Vec<Option<Rc<Condition>>>,
}

impl<'a, T> ScopedLiteral<'a, T> {
    pub fn new(body: &'a T, scope: Scope<'a>) -> Self {
        ScopedLiteral { body, scope, close_ids: Vec::new(), guard: Vec::new() }
    }
}

impl<T> Clone for ScopedLiteral<'_, T> {
    fn clone(&self) -> Self {
        ScopedLiteral {
            body: self.body,
            scope: self.scope.clone(),
            close_ids: self.close_ids.clone(),
            guard: self.guard.clone(),
        }
    }
}

#[derive(Clone)]
pub struct Disjunct<'a> {
    pub kinds: Kinds,
    pub constant: Option<Rc<Value>>,
    /// The constraints, as keywords of JSON Schema with their arguments.
    pub rules: Vec<(&'static str, Rc<Value>)>,
    pub structs: Vec<ScopedLiteral<'a, Struct>>,
    pub lists: Vec<ScopedLiteral<'a, List>>,
    pub mark: DefaultMark,
    /// Whether the disjunct is unified with something that cannot be translated, which may supply or allow any field at
    /// any depth.
    pub has_unknown_conjunct: bool,
    /// The reason why the disjunct is not checked in full, if the template's author should be told.
    pub gap: Option<Rc<str>>,
}

impl<'a> Disjunct<'a> {
    pub fn of(kinds: Kinds) -> Self {
        let rules = Vec::new();
        let structs = Vec::new();
        let lists = Vec::new();
        Disjunct {
            kinds,
            constant: None,
            rules,
            structs,
            lists,
            mark: DefaultMark::Unmarked,
            has_unknown_conjunct: false,
            gap: None,
        }
    }

    pub fn constant(value: Value) -> Self {
        let kinds = Kinds::of(&value);
        Disjunct { constant: Some(Rc::new(value)), ..Disjunct::of(kinds) }
    }

    pub fn unknown(why: impl Into<Rc<str>>) -> Self {
        Disjunct { has_unknown_conjunct: true, gap: Some(why.into()), ..Disjunct::of(Kinds::JSON) }
    }

    /// Makes the disjunct of a value that is known only when the template runs.
    pub fn computed(kinds: Kinds) -> Self {
        if kinds.overlaps(Kinds::CONTAINER) || kinds == Kinds::NONE {
            return Disjunct::unknown("its value is computed");
        }
        Disjunct { kinds, ..Disjunct::unknown("its value is computed, so only its type is checked") }
    }

    pub fn with(mut self, keyword: &'static str, argument: impl Into<Value>) -> Self {
        self.rules.push((keyword, Rc::new(argument.into())));
        self
    }

    pub fn close(&mut self, close_ids: &[CloseId]) {
        let structs = self.structs.iter_mut().map(|literal| &mut literal.close_ids);
        for own in structs.chain(self.lists.iter_mut().map(|literal| &mut literal.close_ids)) {
            own.extend(close_ids);
            own.sort_unstable();
            own.dedup();
        }
    }

    /// Returns the close IDs of all the disjunct's structs.
    pub fn close_ids(&self) -> Vec<CloseId> {
        let mut close_ids: Vec<_> = self.structs.iter().flat_map(|literal| &literal.close_ids).copied().collect();
        close_ids.sort_unstable();
        close_ids.dedup();
        close_ids
    }

    /// Estimates the work of copying the disjunct.
    pub fn size(&self) -> usize {
        let structs = self.structs.iter().map(|literal| 2 + literal.close_ids.len() + literal.guard.len());
        1 + self.rules.len()
            + structs.chain(self.lists.iter().map(|literal| 2 + literal.close_ids.len())).sum::<usize>()
    }

    /// Unifies two disjuncts. Returns `None` if no value fits both.
    pub fn and(mut self, other: &Disjunct<'a>) -> Option<Disjunct<'a>> {
        let do_differ =
            self.constant.as_ref().zip(other.constant.as_ref()).is_some_and(|(ours, theirs)| ours != theirs);
        if do_differ || !self.kinds.overlaps(other.kinds) {
            return None;
        }
        self.kinds = self.kinds.and(other.kinds);
        self.constant = self.constant.or_else(|| other.constant.clone());
        self.rules.extend_from_slice(&other.rules);
        self.structs.extend_from_slice(&other.structs);
        self.lists.extend_from_slice(&other.lists);
        self.mark = self.mark.max(other.mark);
        self.has_unknown_conjunct |= other.has_unknown_conjunct;
        self.gap = self.gap.or_else(|| other.gap.clone());
        Some(self)
    }
}
