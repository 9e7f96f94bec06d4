//! Finds the fields whose presence a template tests by comparing them with `_|_`.
//!
//! Each subject of such a test is traced back through variables, fields and literals until it reaches `parameter`.

use std::collections::{BTreeMap, HashMap, HashSet};

use machinery::budget::{Budget, Exhausted};

use super::scope::{Binding, Scope};
use crate::syntax::{Clause, Declaration, Expr, ExprKind, Field, Label, Name, Struct, Suffix, address};

/// This limit on a path's length ends the tracing of a field that is defined by a part of itself.
const MAX_PATH: usize = 24;
const STEPS_PER_TRACE: u64 = 8;
const BYTES_PER_STEP: usize = 64;

/// One step of a path. `None` stands for any field or item.
type Step<'a> = Option<&'a str>;

/// The tested paths under one value.
#[derive(Default)]
pub struct Tested<'a>(BTreeMap<Step<'a>, Tested<'a>>);

#[derive(Default)]
pub struct Presence<'a> {
    /// The tested paths under `parameter`.
    pub paths: Tested<'a>,
    /// The addresses of the declarations that a test reaches without naming `parameter`, as from a sibling field.
    pub fields: HashSet<usize>,
}

impl<'a> Tested<'a> {
    /// Returns what is tested under a field, or with `None` under any field or item.
    pub fn below<'t>(&'t self, name: Option<&'a str>) -> Vec<&'t Tested<'a>> {
        match name {
            Some(_) => [name, None].iter().filter_map(|step| self.0.get(step)).collect(),
            None => self.0.values().collect(),
        }
    }
}

#[derive(Default)]
struct Tracer<'a> {
    /// The expressions left to trace, each with the path under it that is tested. The path's first step is its last
    /// element.
    queue: Vec<(&'a Expr, Scope<'a>, Vec<Step<'a>>)>,
    /// The fields of structs that are operands of `&`, which is how CUE passes arguments.
    arguments: HashMap<&'a Name, Vec<(&'a Expr, Scope<'a>)>>,
    presence: Presence<'a>,
}

pub fn find<'a>(body: &'a Struct, budget: &mut Budget) -> Result<Presence<'a>, Exhausted> {
    let mut tracer = Tracer::default();
    let mut unvisited = Vec::new();
    let mut seen = HashSet::new();
    push_declarations(&body.declarations, &Scope::root(body), &mut unvisited);
    while let Some((expr, scope)) = unvisited.pop() {
        tracer.visit(expr, &scope, &mut unvisited);
    }
    while let Some((expr, scope, path)) = tracer.queue.pop() {
        // Each name is hashed and compared.
        let identifier = expr.as_name().unwrap_or_default();
        let bytes = identifier.len() + path.iter().flatten().map(|name| name.len()).sum::<usize>();
        let for_names = (bytes / BYTES_PER_STEP) as u64;
        budget.spend(for_names)?;
        if path.len() <= MAX_PATH && seen.insert((address(expr), path.clone())) {
            let queued = tracer.queue.len();
            let work = tracer.trace(expr, &scope, path) + tracer.queue.len() - queued;
            budget.spend((STEPS_PER_TRACE + for_names) * (1 + work as u64))?;
        }
    }
    Ok(tracer.presence)
}

type Unvisited<'a> = Vec<(&'a Expr, Scope<'a>)>;

fn push_declarations<'a>(declarations: &'a [Declaration], scope: &Scope<'a>, unvisited: &mut Unvisited<'a>) {
    for declaration in declarations {
        match declaration {
            Declaration::Field(field) => {
                if let Label::Pattern(_, label) | Label::Dynamic(label) = &field.label {
                    unvisited.push((label, scope.clone()));
                }
                unvisited.push((&field.value, scope.under(field)));
            }
            Declaration::Let(_, expr) | Declaration::Embedding(expr) => unvisited.push((expr, scope.clone())),
            Declaration::Comprehension(clauses, body) => {
                let mut scope = scope.clone();
                for clause in clauses {
                    let (Clause::For { source: expr, .. } | Clause::If(expr) | Clause::Let(_, expr)) = clause;
                    unvisited.push((expr, scope.clone()));
                    scope = scope.after(clause);
                }
                unvisited.push((body, scope));
            }
            Declaration::Ellipsis => {}
        }
    }
}

impl<'a> Tracer<'a> {
    /// Notes the tests and the arguments in an expression.
    fn visit(&mut self, expr: &'a Expr, scope: &Scope<'a>, unvisited: &mut Unvisited<'a>) {
        self.queue.extend(expr.as_presence_test().map(|(subject, _)| (subject, scope.clone(), Vec::new())));
        let mut push = |inner: &'a Expr| unvisited.push((inner, scope.clone()));
        match &expr.kind {
            ExprKind::Bottom | ExprKind::Literal(_) | ExprKind::Number(_) | ExprKind::Bytes(_) | ExprKind::Name(_) => {}
            ExprKind::Interpolation(string) => string.values.iter().for_each(push),
            ExprKind::Parenthesized(inner) | ExprKind::Unary(_, inner) => push(inner),
            ExprKind::Aliased(alias, inner) => unvisited.push((inner, scope.aliasing(alias, inner))),
            ExprKind::Struct(body) => push_declarations(&body.declarations, &scope.inside(body, None), unvisited),
            ExprKind::List(list) => {
                list.rest.iter().for_each(push);
                push_declarations(&list.items, scope, unvisited);
            }
            ExprKind::Chain(first, rest) => {
                push(first);
                rest.iter().for_each(|(_, operand)| push(operand));
                for operand in expr.operands("&") {
                    let Some(body) = operand.as_struct() else { continue };
                    let scope = scope.inside(body, None);
                    for (name, field) in body.fields().filter_map(|field| Some((field.name()?, field))) {
                        self.arguments.entry(name).or_default().push((&field.value, scope.clone()));
                    }
                }
            }
            ExprKind::Access(base, suffixes) => {
                push(base);
                suffixes.iter().flat_map(Suffix::operands).for_each(push);
            }
        }
    }

    /// Queues what `expr` may get its value from, and returns how many parts it looked at.
    fn trace(&mut self, expr: &'a Expr, scope: &Scope<'a>, path: Vec<Step<'a>>) -> usize {
        let mut push = |source: &'a Expr| self.queue.push((source, scope.clone(), path.clone()));
        match &expr.kind {
            ExprKind::Name(identifier) => self.trace_name(identifier, scope, path),
            ExprKind::Parenthesized(inner) | ExprKind::Unary("*", inner) => push(inner),
            ExprKind::Aliased(alias, inner) => self.queue.push((inner, scope.aliasing(alias, inner), path)),
            ExprKind::Interpolation(string) => string.values.iter().for_each(push),
            ExprKind::Chain(first, rest) => {
                push(first);
                rest.iter().for_each(|(_, operand)| push(operand));
            }
            ExprKind::Access(base, suffixes) => {
                self.trace_access(base, suffixes, scope, path);
                return suffixes.len();
            }
            ExprKind::Struct(body) => return self.trace_contents(&body.declarations, &scope.inside(body, None), &path),
            ExprKind::List(list) => {
                let Some((_, below)) = path.split_last() else { return 0 };
                self.queue.extend(list.rest.iter().map(|rest| (rest, scope.clone(), below.to_vec())));
                return self.trace_contents(&list.items, scope, below);
            }
            ExprKind::Bottom
            | ExprKind::Literal(_)
            | ExprKind::Number(_)
            | ExprKind::Bytes(_)
            | ExprKind::Unary(..) => {}
        }
        0
    }

    fn trace_name(&mut self, identifier: &str, scope: &Scope<'a>, mut path: Vec<Step<'a>>) {
        match scope.resolve(identifier) {
            Some(Binding::Parameter) => {
                path.into_iter().rev().fold(&mut self.presence.paths, |tested, step| tested.0.entry(step).or_default());
            }
            Some(Binding::Field { field, owner, scope, .. }) => {
                for field in field.name().map_or(vec![field], |name| owner.fields_named(name)) {
                    self.trace_field(field, &scope, &path);
                }
                let arguments = field.name().filter(|_| !scope.is_root()).and_then(|name| self.arguments.get(name));
                let arguments = arguments.into_iter().flatten();
                self.queue.extend(arguments.map(|(value, scope)| (*value, scope.clone(), path.clone())));
            }
            Some(Binding::Let(value, scope) | Binding::Enclosing(value, scope)) => {
                self.queue.push((value, scope, path))
            }
            Some(Binding::Item(source, scope)) => {
                path.push(None);
                self.queue.push((source, scope, path));
            }
            Some(Binding::Label | Binding::Key) | None => {}
        }
    }

    fn trace_access(&mut self, base: &'a Expr, suffixes: &'a [Suffix], scope: &Scope<'a>, mut path: Vec<Step<'a>>) {
        for suffix in suffixes.iter().rev().take(MAX_PATH + 1) {
            match suffix {
                Suffix::Select(name) => path.push(Some(&name.text)),
                Suffix::Index(_) | Suffix::Slice(_) => path.push(None),
                // A function may return an argument, or like `list.Concat` the items of one.
                Suffix::Call(arguments) => {
                    let in_items = [path.as_slice(), &[None]].concat();
                    let paths = if path.is_empty() { vec![path] } else { vec![path, in_items] };
                    for path in paths {
                        self.queue.extend(arguments.iter().map(|argument| (argument, scope.clone(), path.clone())));
                    }
                    return;
                }
            }
        }
        self.queue.push((base, scope.clone(), path));
    }

    fn trace_contents(&mut self, declarations: &'a [Declaration], scope: &Scope<'a>, path: &[Step<'a>]) -> usize {
        let mut work = declarations.len();
        for declaration in declarations {
            match (declaration, path.split_last()) {
                (Declaration::Field(field), Some((step, below)))
                    if field.name().is_none_or(|name| step.map_or(name.is_regular, |step| step == name.text)) =>
                {
                    self.trace_field(field, scope, below);
                }
                (Declaration::Embedding(inner), _) => self.queue.push((inner, scope.clone(), path.to_vec())),
                (Declaration::Comprehension(clauses, body), _) => {
                    work += clauses.len();
                    let scope = clauses.iter().fold(scope.clone(), |scope, clause| scope.after(clause));
                    self.queue.push((body, scope, path.to_vec()));
                }
                _ => {}
            }
        }
        work
    }

    fn trace_field(&mut self, field: &'a Field, scope: &Scope<'a>, path: &[Step<'a>]) {
        self.presence.fields.insert(address(field));
        self.queue.push((&field.value, scope.under(field), path.to_vec()));
    }
}
