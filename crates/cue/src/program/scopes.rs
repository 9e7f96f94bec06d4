//! The scopes of a template, and what each name refers to.
//!
//! The evaluator makes one frame for each scope, so a reference only has to say how many scopes up to go.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap, HashSet};

use machinery::field::shorten;

use super::{Expr, ExprKind, Position, Reference, Root};
use crate::Error;
use crate::syntax::{self, Import, Name};

/// A column counts at most this many bytes of its line, so that one long line does not take quadratic time.
const MAX_COUNTED_BYTES: usize = 256;

pub type Compiled<T> = Result<T, Error>;

#[derive(Clone)]
pub enum Binding<'s> {
    Field(Name),
    DynamicField(&'s syntax::Expr),
    Let(usize),
    Variable,
    Key,
}

#[derive(Default)]
pub struct Scope<'s> {
    bindings: HashMap<&'s str, Binding<'s>>,
    /// The aliases and `let`s that nothing refers to yet, with their offsets. CUE refuses those.
    unused: HashMap<&'s str, usize>,
}

pub struct Compiler<'s> {
    source: &'s str,
    line_starts: Vec<usize>,
    imports: &'s HashMap<String, Import>,
    used_imports: HashSet<&'s str>,
    scopes: Vec<Scope<'s>>,
    /// Whether the label of an aliased field is being compiled for a reference to that alias.
    is_in_aliased_label: bool,
    /// How many expressions the current one is inside of.
    pub depth: usize,
    /// The calls that have been compiled. It is `None` for a template that makes none.
    pub calls: Option<Vec<String>>,
    /// How many expressions have been compiled.
    pub expressions: Cell<usize>,
}

impl<'s> Scope<'s> {
    pub fn with(name: &'s str, binding: Binding<'s>) -> Self {
        let mut scope = Scope::default();
        scope.bind(name, binding);
        scope
    }

    pub fn bind(&mut self, name: &'s str, binding: Binding<'s>) {
        self.bindings.insert(name, binding);
    }

    pub fn has(&self, name: &str) -> bool {
        self.bindings.contains_key(name)
    }

    pub fn require_use(&mut self, name: &'s str, offset: usize) {
        self.unused.insert(name, offset);
    }
}

impl<'s> Compiler<'s> {
    pub fn new(source: &'s str, imports: &'s HashMap<String, Import>) -> Self {
        let line_starts = std::iter::once(0).chain(source.match_indices('\n').map(|(offset, _)| offset + 1)).collect();
        Compiler {
            source,
            line_starts,
            imports,
            used_imports: HashSet::new(),
            scopes: Vec::new(),
            is_in_aliased_label: false,
            depth: 0,
            calls: None,
            expressions: Cell::new(0),
        }
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let start = self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or(0);
        let counted_end = self.source.floor_char_boundary(offset.min(start + MAX_COUNTED_BYTES));
        let counted = self.source.get(start..counted_end).map_or(0, |text| text.chars().count());
        Position { line: line as u32, column: (1 + counted + offset.saturating_sub(counted_end)) as u32 }
    }

    pub fn error(&self, offset: usize, why: impl Into<String>) -> Error {
        Error::syntax(self.source, offset, why)
    }

    pub fn in_scope<T>(&mut self, scope: Scope<'s>, compile: impl FnOnce(&mut Self) -> Compiled<T>) -> Compiled<T> {
        self.scopes.push(scope);
        let compiled = compile(self)?;
        let unused = self.scopes.pop().into_iter().flat_map(|scope| scope.unused);
        match unused.min_by_key(|(_, offset)| *offset) {
            Some((name, offset)) => Err(self.error(offset, format!("nothing refers to `{}`", shorten(name)))),
            None => Ok(compiled),
        }
    }

    pub fn is_declared(&self, name: &str) -> bool {
        self.scopes.iter().any(|scope| scope.has(name))
    }

    /// Returns what a name refers to, if a scope declares it.
    pub fn declared(&mut self, name: &str, offset: usize) -> Compiled<Option<ExprKind>> {
        let Some((up, scope)) = self.scopes.iter_mut().rev().enumerate().find(|(_, scope)| scope.has(name)) else {
            return Ok(None);
        };
        scope.unused.remove(name);
        let root = match scope.bindings.get(name).cloned() {
            Some(Binding::Field(name)) => Root::Field { up, name },
            Some(Binding::Let(index)) => Root::Let { up, index },
            Some(Binding::Variable) => Root::Variable { up },
            Some(Binding::DynamicField(_)) if self.is_in_aliased_label => {
                return Ok(Some(ExprKind::Unsupported("an alias of a computed label in another".to_owned())));
            }
            Some(Binding::DynamicField(label)) if label.span.len() <= MAX_COUNTED_BYTES => {
                Root::DynamicField { up, label: Box::new(self.aliased_label(label, up)?) }
            }
            Some(Binding::DynamicField(_)) => {
                return Ok(Some(ExprKind::Unsupported("an alias of so long a computed label".to_owned())));
            }
            Some(Binding::Key) => return Ok(Some(ExprKind::Key(up))),
            None => return Err(self.error(offset, "the reference has no declaration")),
        };
        Ok(Some(ExprKind::Reference(Reference { root, steps: Vec::new() })))
    }

    /// Compiles a field's label in the scope of that field.
    fn aliased_label(&mut self, label: &'s syntax::Expr, up: usize) -> Compiled<Expr> {
        let inner_scopes = self.scopes.split_off(self.scopes.len() - up);
        self.is_in_aliased_label = true;
        let compiled = self.expr(label);
        self.is_in_aliased_label = false;
        self.scopes.extend(inner_scopes);
        compiled
    }

    /// Returns the path of the package that a name refers to.
    pub fn package(&mut self, name: &'s str) -> Option<&'s str> {
        let import = self.imports.get(name).filter(|_| !self.is_declared(name))?;
        self.used_imports.insert(name);
        Some(&import.path)
    }

    pub fn check_imports_are_used(&self) -> Compiled<()> {
        let unused = self.imports.iter().filter(|(name, _)| !self.used_imports.contains(name.as_str()));
        match BTreeSet::from_iter(unused.map(|(_, import)| (import.offset, &import.path))).first() {
            Some((offset, path)) => {
                Err(Error::UnusedImport { line: self.position(*offset).line, path: shorten(path).into_owned() })
            }
            None => Ok(()),
        }
    }
}
