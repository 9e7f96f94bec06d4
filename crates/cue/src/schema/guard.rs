//! The conditions of `if` guards, as schemas for the object whose fields they test.
//!
//! A condition can hold, fail, or do neither, when it needs a field that is absent and has no known default.

use std::rc::Rc;

use machinery::budget::Exhausted;
use machinery::field::{quote, shorten};
use serde_json::{Value, json};

use super::builtins::bound;
use super::field_schema::{Defaults, WhenAbsent};
use super::reference::split;
use super::scope::{Binding, Scope};
use super::translator::Translator;
use crate::syntax::{Expr, ExprKind, Suffix};

const MAX_PATH: usize = 8;
const STEPS_PER_TEST: usize = 256;

#[derive(PartialEq)]
pub struct Condition {
    /// The depth in the properties of the object that has the tested fields.
    pub level: usize,
    test: Test,
}

#[derive(PartialEq)]
enum Test {
    /// The field at `path` fits `schema`, or is present if there is no schema. `words` state the test and its negation.
    Field {
        path: Vec<String>,
        schema: Option<Value>,
        words: [String; 2],
    },
    Not(Box<Test>),
    All(Vec<Test>),
}

/// A condition, and whether it is to hold or to fail.
pub type Assumption = (Rc<Condition>, bool);

impl Condition {
    /// Returns whether `other` holds, if that follows from this condition's holding.
    pub fn implies(&self, other: &Condition) -> Option<bool> {
        match (self.as_equality(), other.as_equality()) {
            _ if self == other => Some(true),
            (Some((path, value)), Some((other_path, other_value)))
                if self.level == other.level && path == other_path =>
            {
                (value.is_string() && value != other_value).then_some(false)
            }
            _ => None,
        }
    }

    fn as_equality(&self) -> Option<(&[String], &Value)> {
        let Test::Field { path, schema, .. } = &self.test else { return None };
        Some((path, schema.as_ref()?.get("const")?))
    }

    pub fn describe(&self, holds: bool) -> String {
        self.test.describe(holds)
    }
}

impl Test {
    fn negated_unless(self, keep: bool) -> Test {
        if keep { self } else { Test::Not(Box::new(self)) }
    }

    fn describe(&self, holds: bool) -> String {
        match self {
            Test::Field { path, words: [yes, no], .. } => {
                format!("{} {}", shorten(&path.join(".")).escape_debug(), if holds { yes } else { no })
            }
            Test::Not(inner) => inner.describe(!holds),
            Test::All(tests) => {
                let parts: Vec<_> = tests.iter().map(|test| test.describe(holds)).collect();
                format!("({})", parts.join(if holds { " and " } else { " or " }))
            }
        }
    }
}

/// Returns the level of the object that a reference starts in, and the path from there.
fn subject(expr: &Expr, scope: &Scope<'_>) -> Option<(usize, Vec<String>)> {
    let (Expr { kind: ExprKind::Name(identifier), .. }, suffixes) = split(expr) else { return None };
    let (level, first) = match scope.resolve(identifier)? {
        Binding::Parameter => (0, None),
        Binding::Field { field, level, .. } => (level?, Some(field.name())),
        _ => return None,
    };
    let selected = suffixes.iter().map(|suffix| if let Suffix::Select(name) = suffix { Some(name) } else { None });
    let names = first.into_iter().chain(selected).take(MAX_PATH + 1);
    let path: Vec<_> =
        names.map(|name| Some(name.filter(|name| name.is_regular)?.text.clone())).collect::<Option<_>>()?;
    (1..=MAX_PATH).contains(&path.len()).then_some((level, path))
}

impl<'a> Translator<'a> {
    pub fn condition(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Option<Rc<Condition>>, Exhausted> {
        Ok(self.test(expr, scope)?.map(|(level, test)| Rc::new(Condition { level, test })))
    }

    fn test(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Option<(usize, Test)>, Exhausted> {
        let work = |translator: &mut Self| match expr.without_parentheses() {
            Expr { kind: ExprKind::Unary("!", inner), .. } => {
                Ok(translator.test(inner, scope)?.map(|(level, test)| (level, Test::Not(Box::new(test)))))
            }
            chain if chain.operands("&&").len() > 1 => translator.connective(&chain.operands("&&"), true, scope),
            chain if chain.operands("||").len() > 1 => translator.connective(&chain.operands("||"), false, scope),
            other => translator.comparison(other, scope),
        };
        Ok(self.nested(expr, work)?.flatten())
    }

    /// Translates a chain of `&&` or `||`. `a || b` becomes `!(!a && !b)`.
    fn connective(
        &mut self,
        operands: &[&'a Expr],
        is_and: bool,
        scope: &Scope<'a>,
    ) -> Result<Option<(usize, Test)>, Exhausted> {
        let mut level = None;
        let mut tests = Vec::new();
        for operand in operands {
            match self.test(operand, scope)? {
                Some((own, test)) if *level.get_or_insert(own) == own => tests.push(test.negated_unless(is_and)),
                _ => return Ok(None),
            }
        }
        Ok(level.map(|level| (level, Test::All(tests).negated_unless(is_and))))
    }

    fn comparison(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Option<(usize, Test)>, Exhausted> {
        let (tested, operator, value) = match (expr.as_presence_test(), expr.as_binary()) {
            (Some((tested, is_present)), _) => (tested, if is_present { "==" } else { "!=" }, None),
            (_, Some((left, operator, right))) => {
                let is_mirrored = matches!(operator, "==" | "!=") && subject(left, scope).is_none();
                let (left, right) = if is_mirrored { (right, left) } else { (left, right) };
                let Some(value) = self.constant(right, scope)? else { return Ok(None) };
                (left, operator, Some(value))
            }
            _ => (expr, "==", Some(Value::Bool(true))),
        };
        let Some((level, path)) = subject(tested, scope) else { return Ok(None) };
        self.spend(STEPS_PER_TEST + path.iter().map(String::len).sum::<usize>())?;
        let shown = value.as_ref().map_or("given".into(), quote);
        let (schema, [yes, no]) = match (operator, value) {
            ("==" | "!=", value) => (value.map(|value| json!({"const": value})), ["is", "is not"].map(String::from)),
            (_, value) => {
                let Some(disjunct) = bound(operator, value.unwrap_or_default(), &mut self.budget)? else {
                    return Ok(None);
                };
                (Some(self.keywords(&disjunct)?.into()), [format!("is {operator}"), format!("is not {operator}")])
            }
        };
        let test = Test::Field { path, schema, words: [format!("{yes} {shown}"), format!("{no} {shown}")] };
        Ok(Some((level, test.negated_unless(operator != "!="))))
    }

    /// Returns the schema of the objects for which an assumption is certainly true.
    pub fn assumption_schema(
        &mut self,
        (condition, holds): &Assumption,
        defaults: &Defaults<'a>,
    ) -> Result<Value, Exhausted> {
        self.test_schema(&condition.test, *holds, defaults)
    }

    fn test_schema(&mut self, test: &Test, holds: bool, defaults: &Defaults<'a>) -> Result<Value, Exhausted> {
        match test {
            Test::Field { path, schema, .. } => self.path_schema(path, schema.as_ref(), holds, Some(defaults)),
            Test::Not(inner) => self.test_schema(inner, !holds, defaults),
            Test::All(tests) => {
                let parts: Result<Vec<_>, Exhausted> =
                    tests.iter().map(|test| self.test_schema(test, holds, defaults)).collect();
                Ok(json!({(if holds { "allOf" } else { "anyOf" }): parts?}))
            }
        }
    }

    fn path_schema(
        &mut self,
        path: &[String],
        wanted: Option<&Value>,
        holds: bool,
        defaults: Option<&Defaults<'a>>,
    ) -> Result<Value, Exhausted> {
        let Some((name, rest)) = path.split_first() else {
            return Ok(match wanted {
                Some(wanted) if holds => self.copy(wanted)?,
                Some(wanted) => json!({"not": self.copy(wanted)?}),
                None => holds.into(),
            });
        };
        self.spend(STEPS_PER_TEST + name.len())?;
        let defaults = defaults.and_then(|defaults| defaults.fields.get(name.as_str()));
        let given = self.path_schema(rest, wanted, holds, defaults)?;
        let is_so_if_absent = match defaults.map(|defaults| &defaults.when_absent) {
            Some(WhenAbsent::Omitted) => wanted.is_none() && !holds,
            Some(WhenAbsent::Value(default)) => match rest.iter().try_fold(default, |value, name| value.get(name)) {
                Some(value) => wanted.map_or(Ok(true), |wanted| self.accepts(wanted, value))? == holds,
                None => wanted.is_none() && !holds,
            },
            _ => false,
        };
        let required = if is_so_if_absent { &[][..] } else { std::slice::from_ref(name) };
        Ok(json!({"type": "object", "properties": {name: given}, "required": required}))
    }
}
