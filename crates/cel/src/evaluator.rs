//! Walks an expression's tree.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::api::authorization::v1::SubjectAccessReviewSpec;
use machinery::decode::MAX_DEPTH;

use super::budget::{Budget, Stop};
use super::library::{self, Context};
use super::parser::{Expr, Form, MAX_HEIGHT};
use super::value::Key;
use super::{Outcome, Program, Val, no_overload, operators};

/// Comparing and dropping a value recurse, so this bounds the stack.
const MAX_VALUE_DEPTH: usize = MAX_DEPTH + 50;
const TYPES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];

pub type Variables = HashMap<Arc<str>, Program>;

/// What an expression's names stand for.
#[derive(Clone, Default)]
pub struct Inputs {
    pub object: Val,
    pub old_object: Val,
    pub request: Val,
    pub params: Val,
    pub namespace: Val,
    pub variables: Arc<Variables>,
    /// The user, and the object being written.
    pub requester: Arc<SubjectAccessReviewSpec>,
}

/// Evaluates expressions that share their inputs and one budget.
pub struct Evaluator<'a> {
    inputs: &'a Inputs,
    variables: HashMap<Arc<str>, Outcome>,
    depth: usize,
    pub(super) locals: Vec<Val>,
    pub(super) context: Context<'a>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(inputs: &'a Inputs, context: Context<'a>) -> Self {
        Evaluator { inputs, variables: HashMap::new(), depth: 0, locals: Vec::new(), context }
    }

    pub fn evaluate(&mut self, program: &Program) -> Outcome {
        let tree = program.tree.as_ref().map_err(|why| format!("compilation error: {why}"))?;
        self.run(tree).map_err(|why| match self.context.budget.stop {
            Some(Stop::Steps) => why,
            _ => format!("expression '{}' resulted in error: {why}", program.source),
        })
    }

    pub fn test(&mut self, program: &Program) -> Outcome<bool> {
        match self.evaluate(program)? {
            Val::Bool(holds) => Ok(holds),
            other => Err(format!("expression '{}' must evaluate to bool, not {}", program.source, other.type_name())),
        }
    }

    pub(super) fn budget(&mut self) -> &mut Budget {
        &mut self.context.budget
    }

    fn run(&mut self, tree: &Expr) -> Outcome {
        let outer = (std::mem::take(&mut self.locals), self.budget().enter_expression());
        let result = self.value(tree);
        self.locals = outer.0;
        self.budget().leave_expression(outer.1);
        result
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Outcome {
        self.budget().spend(1)?;
        // One tree is never too high, but a variable's tree stands on that of its user.
        if self.depth >= MAX_HEIGHT {
            return too_deep("evaluation", MAX_HEIGHT);
        }
        self.depth += 1;
        let result = self.dispatch(expr);
        self.depth -= 1;
        match &result {
            Ok(value) if value.depth() > MAX_VALUE_DEPTH => too_deep("a value", MAX_VALUE_DEPTH),
            _ => result,
        }
    }

    pub(super) fn truth(&mut self, expr: &Expr) -> Outcome<bool> {
        if let Val::Bool(holds) = self.value(expr)? { Ok(holds) } else { no_overload() }
    }

    fn dispatch(&mut self, expr: &Expr) -> Outcome {
        match (&expr.form, expr.parts.as_slice()) {
            (Form::Literal(value), _) => Ok(value.clone()),
            (Form::Local(index), _) => self.locals.get(*index).cloned().map_or_else(no_overload, Ok),
            (Form::Global(name), _) => self.global(name),
            (Form::Select { optional }, [container, key]) => self.select(container, key, *optional),
            (Form::Has, [container, key]) => self.has(container, key),
            (Form::List, items) => self.list(items),
            (Form::Map, entries) => self.map(entries, Val::map),
            (Form::Struct(type_name), fields) => self.map(fields, |fields| Val::structure(type_name.clone(), fields)),
            (Form::Logic { decisive }, terms) => self.settle(*decisive, terms.iter(), Self::truth),
            (Form::Conditional, [test, then, other]) => {
                self.truth(test).and_then(|holds| self.value(if holds { then } else { other }))
            }
            (Form::Binary(operator), [left, right]) => self.binary(*operator, left, right),
            (Form::Call(name), [first, second]) if name == "or" || name == "orValue" => {
                self.fall_back(first, second, name == "or")
            }
            (Form::Call(name), arguments) => self.call(name, arguments),
            (Form::Loop { kind, variables }, [range, body @ ..]) => self.run_macro(*kind, *variables, range, body),
            _ => no_overload(),
        }
    }

    fn global(&self, name: &str) -> Outcome {
        Ok(match name {
            "object" => self.inputs.object.clone(),
            "oldObject" => self.inputs.old_object.clone(),
            "request" => self.inputs.request.clone(),
            "params" => self.inputs.params.clone(),
            "namespaceObject" => self.inputs.namespace.clone(),
            "authorizer" => Val::Question(self.inputs.requester.clone()),
            "variables" => Val::Variables,
            _ => match TYPES.into_iter().find(|known| *known == name) {
                Some(known) => Val::Type(known),
                None => return Err(format!("the name '{name}' is not supported by this API server")),
            },
        })
    }

    /// A variable is evaluated when it is first used, so an error in one that is not used is harmless.
    fn variable(&mut self, name: &Arc<str>) -> Outcome<Option<Val>> {
        if let Some(known) = self.variables.get(name) {
            return known.clone().map(Some);
        }
        let Some(program) = self.inputs.variables.get(name) else { return Ok(None) };
        let result = match &program.tree {
            Ok(tree) => self.run(tree).map_err(|why| format!("composited variable {name:?} fails to evaluate: {why}")),
            Err(why) => Err(format!("composited variable {name:?} fails to compile: {why}")),
        };
        self.variables.insert(name.clone(), result.clone());
        result.map(Some)
    }

    fn find(&mut self, container: &Val, key: &Val) -> Outcome<Option<Val>> {
        self.budget().spend(key.weight() - 1)?;
        match (container, key) {
            (Val::Variables, Val::Text(name)) => self.variable(name),
            (Val::Question(_), Val::Text(name)) if &**name == "requestResource" => Ok(Some(container.clone())),
            (Val::Optional(Some(held)), _) => self.find(held, key),
            _ => operators::select(container, key),
        }
    }

    fn select(&mut self, container: &Expr, key: &Expr, optional: bool) -> Outcome {
        let (container, key) = (self.value(container)?, self.value(key)?);
        let found = self.find(&container, &key)?;
        if optional || matches!(container, Val::Optional(_)) {
            return Ok(Val::optional(found));
        }
        found.ok_or_else(|| operators::missing(&container, &key))
    }

    fn has(&mut self, container: &Expr, key: &Expr) -> Outcome {
        let (container, key) = (self.value(container)?, self.value(key)?);
        self.find(&container, &key).map(|found| Val::Bool(found.is_some()))
    }

    fn element(&mut self, expr: &Expr) -> Outcome<Option<Val>> {
        match (&expr.form, expr.parts.as_slice()) {
            (Form::IfPresent, [optional]) => self.value(optional)?.held(),
            _ => self.value(expr).map(Some),
        }
    }

    fn list(&mut self, items: &[Expr]) -> Outcome {
        let mut list = Vec::with_capacity(items.len());
        for item in items {
            list.extend(self.element(item)?);
        }
        self.budget().keep(Val::list(list))
    }

    fn map(&mut self, entries: &[Expr], make: impl FnOnce(BTreeMap<Key, Val>) -> Val) -> Outcome {
        let mut map = BTreeMap::new();
        for [key, value] in entries.as_chunks().0 {
            let key = self.value(key)?;
            self.budget().spend(key.weight())?;
            if let Some(value) = self.element(value)? {
                map.insert(Key::of(&key)?, value);
            }
        }
        self.budget().keep(make(map))
    }

    /// `||`, `&&`, `exists` and `all`: a decisive term outweighs an error in any other.
    pub(super) fn settle<T>(
        &mut self,
        decisive: bool,
        terms: impl Iterator<Item = T>,
        mut truth: impl FnMut(&mut Self, T) -> Outcome<bool>,
    ) -> Outcome {
        let mut first_error = None;
        for term in terms {
            match truth(self, term) {
                Ok(holds) if holds == decisive => return Ok(Val::Bool(decisive)),
                Ok(_) => {}
                Err(error) if self.budget().stop.is_some() => return Err(error),
                Err(error) => {
                    self.budget().spend(error.len() / 16)?;
                    first_error.get_or_insert(error);
                }
            }
        }
        first_error.map_or(Ok(Val::Bool(!decisive)), Err)
    }

    fn binary(&mut self, operator: operators::Operator, left: &Expr, right: &Expr) -> Outcome {
        let (left, right) = (self.value(left)?, self.value(right)?);
        operator.apply(&left, &right, self.budget())
    }

    fn fall_back(&mut self, first: &Expr, second: &Expr, stays_optional: bool) -> Outcome {
        let first = self.value(first)?;
        match first.held()? {
            Some(held) => Ok(if stays_optional { first } else { held }),
            None => self.value(second),
        }
    }

    fn call(&mut self, name: &str, arguments: &[Expr]) -> Outcome {
        let mut values = Vec::with_capacity(arguments.len());
        for argument in arguments {
            values.push(self.value(argument)?);
        }
        library::call(name, &values, &mut self.context)
    }
}

fn too_deep(what: &str, bound: usize) -> Outcome {
    Err(format!("{what} is nested more than {bound} levels deep"))
}
