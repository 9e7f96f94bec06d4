//! Walks an expression's tree.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::api::authorization::v1::SubjectAccessReviewSpec;
use machinery::decode::MAX_DEPTH;

use super::budget::{CelBudget, Stop};
use super::library::{self, Context};
use super::parser::{Expr, ExprKind, MAX_HEIGHT};
use super::value::Key;
use super::{Error, ExpressionError, Program, Result, Value, VariableError, no_overload, operators};

/// Comparing and dropping a value recurse, so this limit on its depth bounds the stack.
pub const MAX_VALUE_DEPTH: usize = MAX_DEPTH + 50;
const TYPES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];

pub type Variables = HashMap<Arc<str>, Program>;

/// The values of the global names in an expression.
#[derive(Clone, Default)]
pub struct Inputs {
    pub object: Value,
    pub old_object: Value,
    pub request: Value,
    pub params: Value,
    pub namespace: Value,
    pub variables: Arc<Variables>,
    /// The user and the object of the write. Checks of `authorizer` start from this review.
    pub requester: Arc<SubjectAccessReviewSpec>,
}

/// Evaluates expressions that share their inputs and one budget.
pub struct Evaluator<'a> {
    inputs: &'a Inputs,
    variables: HashMap<Arc<str>, Result<Value>>,
    depth: usize,
    pub(super) locals: Vec<Value>,
    pub(super) context: Context<'a>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(inputs: &'a Inputs, context: Context<'a>) -> Self {
        Evaluator { inputs, variables: HashMap::new(), depth: 0, locals: Vec::new(), context }
    }

    pub fn evaluate(&mut self, program: &Program) -> Result<Value> {
        let tree = program.tree.as_ref().map_err(|cause| Error::Compilation(cause.clone()))?;
        self.run(tree).map_err(|cause| match self.context.budget.stop {
            Some(Stop::Steps) => cause,
            _ => ExpressionError::Failed { expression: program.source.clone(), cause }.into(),
        })
    }

    pub fn test(&mut self, program: &Program) -> Result<bool> {
        match self.evaluate(program)? {
            Value::Bool(holds) => Ok(holds),
            other => {
                Err(ExpressionError::NotBool { expression: program.source.clone(), found: other.type_name() }.into())
            }
        }
    }

    pub(super) fn budget(&mut self) -> &mut CelBudget {
        &mut self.context.budget
    }

    fn run(&mut self, tree: &Expr) -> Result<Value> {
        let outer_locals = std::mem::take(&mut self.locals);
        let outer_steps = self.budget().enter_expression();
        let result = self.value(tree);
        self.locals = outer_locals;
        self.budget().leave_expression(outer_steps);
        result
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Result<Value> {
        self.budget().spend(1)?;
        // The parser limits the depth of one expression, but a variable adds its depth to that of its user.
        if self.depth >= MAX_HEIGHT {
            return Err(Error::EvaluationTooDeep);
        }
        self.depth += 1;
        let result = self.dispatch(expr);
        self.depth -= 1;
        match &result {
            Ok(value) if value.depth() > MAX_VALUE_DEPTH => Err(Error::ValueTooDeep),
            _ => result,
        }
    }

    pub(super) fn evaluate_bool(&mut self, expr: &Expr) -> Result<bool> {
        if let Value::Bool(holds) = self.value(expr)? { Ok(holds) } else { no_overload() }
    }

    fn dispatch(&mut self, expr: &Expr) -> Result<Value> {
        match (&expr.kind, expr.operands.as_slice()) {
            (ExprKind::Literal(value), _) => Ok(value.clone()),
            (ExprKind::Local(index), _) => self.locals.get(*index).cloned().map_or_else(no_overload, Ok),
            (ExprKind::Global(name), _) => self.global(name),
            (ExprKind::Select { optional }, [container, key]) => self.select(container, key, *optional),
            (ExprKind::Has, [container, key]) => self.has(container, key),
            (ExprKind::List, items) => self.list(items),
            (ExprKind::Map, entries) => self.map(entries, Value::map),
            (ExprKind::Struct(type_name), fields) => {
                self.map(fields, |fields| Value::structure(type_name.clone(), fields))
            }
            (ExprKind::Logic { decisive }, terms) => self.short_circuit(*decisive, terms.iter(), Self::evaluate_bool),
            (ExprKind::Conditional, [test, then, other]) => {
                let branch = if self.evaluate_bool(test)? { then } else { other };
                self.value(branch)
            }
            (ExprKind::Binary(operator), [left, right]) => self.binary(*operator, left, right),
            (ExprKind::Call(name), [first, second]) if name == "or" || name == "orValue" => {
                self.fall_back(first, second, name == "or")
            }
            (ExprKind::Call(name), arguments) => self.call(name, arguments),
            (ExprKind::Loop { kind, variables }, [range, body @ ..]) => self.run_macro(*kind, *variables, range, body),
            _ => no_overload(),
        }
    }

    fn global(&self, name: &str) -> Result<Value> {
        Ok(match name {
            "object" => self.inputs.object.clone(),
            "oldObject" => self.inputs.old_object.clone(),
            "request" => self.inputs.request.clone(),
            "params" => self.inputs.params.clone(),
            "namespaceObject" => self.inputs.namespace.clone(),
            "authorizer" => Value::Authorizer(self.inputs.requester.clone()),
            "variables" => Value::Variables,
            _ => match TYPES.into_iter().find(|known| *known == name) {
                Some(known) => Value::Type(known),
                None => return Err(Error::UnknownName(name.into())),
            },
        })
    }

    /// A variable is evaluated when it is first used, so an error in one that is not used is harmless.
    fn variable(&mut self, name: &Arc<str>) -> Result<Option<Value>> {
        if let Some(known) = self.variables.get(name) {
            return known.clone().map(Some);
        }
        let Some(program) = self.inputs.variables.get(name) else { return Ok(None) };
        let result = match &program.tree {
            Ok(tree) => self.run(tree).map_err(|cause| VariableError::evaluating(name.clone(), cause)),
            Err(cause) => Err(VariableError::compiling(name.clone(), cause.clone())),
        };
        let result = result.map_err(|error| Error::Variable(Arc::new(error)));
        self.variables.insert(name.clone(), result.clone());
        result.map(Some)
    }

    fn find(&mut self, container: &Value, key: &Value) -> Result<Option<Value>> {
        self.budget().spend(key.walk_steps() - 1)?;
        match (container, key) {
            (Value::Variables, Value::String(name)) => self.variable(name),
            (Value::Authorizer(_), Value::String(name)) if &**name == "requestResource" => Ok(Some(container.clone())),
            (Value::Optional(Some(inner)), _) => self.find(inner, key),
            _ => operators::select(container, key),
        }
    }

    fn select(&mut self, container: &Expr, key: &Expr, optional: bool) -> Result<Value> {
        let container = self.value(container)?;
        let key = self.value(key)?;
        let found = self.find(&container, &key)?;
        if optional || matches!(container, Value::Optional(_)) {
            return Ok(Value::optional(found));
        }
        found.ok_or_else(|| operators::missing(&container, &key))
    }

    fn has(&mut self, container: &Expr, key: &Expr) -> Result<Value> {
        let container = self.value(container)?;
        let key = self.value(key)?;
        self.find(&container, &key).map(|found| Value::Bool(found.is_some()))
    }

    fn element(&mut self, expr: &Expr) -> Result<Option<Value>> {
        match (&expr.kind, expr.operands.as_slice()) {
            (ExprKind::IfPresent, [optional]) => self.value(optional)?.optional_value(),
            _ => self.value(expr).map(Some),
        }
    }

    fn list(&mut self, items: &[Expr]) -> Result<Value> {
        let mut list = Vec::with_capacity(items.len());
        for item in items {
            list.extend(self.element(item)?);
        }
        self.budget().pay_for(Value::list(list))
    }

    fn map(&mut self, entries: &[Expr], make: impl FnOnce(BTreeMap<Key, Value>) -> Value) -> Result<Value> {
        let mut map = BTreeMap::new();
        for [key, value] in entries.as_chunks().0 {
            let key = self.value(key)?;
            self.budget().spend(key.walk_steps())?;
            if let Some(value) = self.element(value)? {
                map.insert(Key::of(&key)?, value);
            }
        }
        self.budget().pay_for(make(map))
    }

    /// Evaluates `||`, `&&`, `exists` and `all`. One term with the `decisive` value decides, even if others fail.
    pub(super) fn short_circuit<T>(
        &mut self,
        decisive: bool,
        terms: impl Iterator<Item = T>,
        mut evaluate_bool: impl FnMut(&mut Self, T) -> Result<bool>,
    ) -> Result<Value> {
        let mut first_error = None;
        for term in terms {
            match evaluate_bool(self, term) {
                Ok(holds) if holds == decisive => return Ok(Value::Bool(decisive)),
                Ok(_) => {}
                Err(error) if self.budget().stop.is_some() => return Err(error),
                Err(error) => {
                    self.budget().spend(error.to_string().len() / 16)?;
                    first_error.get_or_insert(error);
                }
            }
        }
        first_error.map_or(Ok(Value::Bool(!decisive)), Err)
    }

    fn binary(&mut self, operator: operators::Operator, left: &Expr, right: &Expr) -> Result<Value> {
        let left = self.value(left)?;
        let right = self.value(right)?;
        operator.apply(&left, &right, self.budget())
    }

    fn fall_back(&mut self, first: &Expr, second: &Expr, stays_optional: bool) -> Result<Value> {
        let first = self.value(first)?;
        match first.optional_value()? {
            Some(inner) => Ok(if stays_optional { first } else { inner }),
            None => self.value(second),
        }
    }

    fn call(&mut self, name: &str, arguments: &[Expr]) -> Result<Value> {
        let mut values = Vec::with_capacity(arguments.len());
        for argument in arguments {
            values.push(self.value(argument)?);
        }
        library::call(name, &values, &mut self.context)
    }
}
