//! One alternative of a value. Every expression expands to a list of them, and `&` combines them in pairs.

use std::rc::Rc;

use serde_json::Value;

use super::guard::Condition;
use super::scope::Scope;
use super::syntax::{List, Struct};

/// A set of CUE's types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const NULL: Kinds = Kinds(1);
    pub const BOOL: Kinds = Kinds(2);
    pub const INT: Kinds = Kinds(4);
    pub const FLOAT: Kinds = Kinds(8);
    pub const NUMBER: Kinds = Kinds(4 | 8);
    pub const STRING: Kinds = Kinds(16);
    pub const LIST: Kinds = Kinds(32);
    pub const STRUCT: Kinds = Kinds(64);
    pub const CONTAINER: Kinds = Kinds(32 | 64);
    pub const ALL: Kinds = Kinds(127);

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

    pub fn among(forms: &[Form<'_>]) -> Kinds {
        forms.iter().fold(Kinds::NONE, |kinds, form| kinds.or(form.kinds))
    }

    pub fn or(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    pub fn meets(self, other: Kinds) -> bool {
        self.0 & other.0 != 0
    }

    /// The value of `type`. A float may be whole, since `1.0` reaches us as `1`.
    pub fn keyword(self) -> Option<Value> {
        let number = if self.meets(Kinds::FLOAT) { "number" } else { "integer" };
        let named = [
            (Kinds::STRING, "string"),
            (Kinds::NUMBER, number),
            (Kinds::BOOL, "boolean"),
            (Kinds::LIST, "array"),
            (Kinds::STRUCT, "object"),
            (Kinds::NULL, "null"),
        ];
        let names: Vec<_> = named.into_iter().filter(|(kinds, _)| self.meets(*kinds)).map(|(_, name)| name).collect();
        match names.as_slice() {
            _ if self == Kinds::ALL => None,
            [only] => Some((*only).into()),
            _ => Some(names.into()),
        }
    }
}

/// Whether a form is its value's default. In `&`, the later variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Unmarked,
    Default,
    Other,
}

/// One use of a definition or of `close`. A field is allowed only if some struct with this seal declares it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seal {
    pub id: usize,
    /// Whether it closes the structs inside too, as a definition does.
    pub is_deep: bool,
}

/// A struct or a list as written, with what applies to it where it is used.
pub struct Part<'a, T> {
    pub body: &'a T,
    pub scope: Scope<'a>,
    pub seals: Vec<Seal>,
    /// What must hold for it to count. `None` stands for a condition that cannot be translated.
    pub guard: Vec<Option<Rc<Condition>>>,
}

impl<'a, T> Part<'a, T> {
    pub fn new(body: &'a T, scope: Scope<'a>) -> Self {
        Part { body, scope, seals: Vec::new(), guard: Vec::new() }
    }
}

impl<T> Clone for Part<'_, T> {
    fn clone(&self) -> Self {
        Part { body: self.body, scope: self.scope.clone(), seals: self.seals.clone(), guard: self.guard.clone() }
    }
}

#[derive(Clone)]
pub struct Form<'a> {
    pub kinds: Kinds,
    pub constant: Option<Rc<Value>>,
    /// Keywords of JSON Schema.
    pub rules: Vec<(&'static str, Rc<Value>)>,
    pub structs: Vec<Part<'a, Struct>>,
    pub lists: Vec<Part<'a, List>>,
    pub mark: Mark,
    /// Something unknown is unified with it, which may supply or allow any field at any depth.
    pub is_vague: bool,
    /// Why, if the author should know.
    pub gap: Option<Rc<str>>,
}

impl<'a> Form<'a> {
    pub fn of(kinds: Kinds) -> Self {
        let (rules, structs, lists) = (Vec::new(), Vec::new(), Vec::new());
        Form { kinds, constant: None, rules, structs, lists, mark: Mark::Unmarked, is_vague: false, gap: None }
    }

    pub fn constant(value: Value) -> Self {
        let kinds = Kinds::of(&value);
        Form { constant: Some(Rc::new(value)), ..Form::of(kinds) }
    }

    pub fn unknown(why: impl Into<Rc<str>>) -> Self {
        Form { is_vague: true, gap: Some(why.into()), ..Form::of(Kinds::ALL) }
    }

    /// A value that is known only when the template runs.
    pub fn computed(kinds: Kinds) -> Self {
        if kinds.meets(Kinds::CONTAINER) || kinds == Kinds::NONE {
            return Form::unknown("its value is computed");
        }
        Form { kinds, ..Form::unknown("its value is computed, so only its type is checked") }
    }

    pub fn with(mut self, keyword: &'static str, argument: impl Into<Value>) -> Self {
        self.rules.push((keyword, Rc::new(argument.into())));
        self
    }

    pub fn seal(&mut self, seals: &[Seal]) {
        let structs = self.structs.iter_mut().map(|part| &mut part.seals);
        for own in structs.chain(self.lists.iter_mut().map(|part| &mut part.seals)) {
            own.extend(seals);
            own.sort_unstable();
            own.dedup();
        }
    }

    /// Those of all its structs.
    pub fn seals(&self) -> Vec<Seal> {
        let mut seals: Vec<_> = self.structs.iter().flat_map(|part| &part.seals).copied().collect();
        seals.sort_unstable();
        seals.dedup();
        seals
    }

    /// A measure of the work of copying it.
    pub fn size(&self) -> usize {
        let structs = self.structs.iter().map(|part| 2 + part.seals.len() + part.guard.len());
        1 + self.rules.len() + structs.chain(self.lists.iter().map(|part| 2 + part.seals.len())).sum::<usize>()
    }

    /// `None` if no value fits both.
    pub fn and(mut self, other: &Form<'a>) -> Option<Form<'a>> {
        let do_differ =
            self.constant.as_ref().zip(other.constant.as_ref()).is_some_and(|(ours, theirs)| ours != theirs);
        if do_differ || !self.kinds.meets(other.kinds) {
            return None;
        }
        self.kinds.0 &= other.kinds.0;
        self.constant = self.constant.or_else(|| other.constant.clone());
        self.rules.extend_from_slice(&other.rules);
        self.structs.extend_from_slice(&other.structs);
        self.lists.extend_from_slice(&other.lists);
        self.mark = self.mark.max(other.mark);
        self.is_vague |= other.is_vague;
        self.gap = self.gap.or_else(|| other.gap.clone());
        Some(self)
    }
}
