//! Follows identifiers and selectors to the expressions that they stand for.

use machinery::budget::Exhausted;
use machinery::field::shorten;

use super::disjunct::Disjunct;
use super::expand::Disjuncts;
use super::scope::{Binding, Scope};
use super::translator::Translator;
use crate::PARAMETER;
use crate::kinds::Kinds;
use crate::syntax::{Declaration, Expr, ExprKind, Field, Name, Struct, Suffix};

#[derive(Default)]
struct Target<'a> {
    values: Vec<(&'a Expr, Scope<'a>)>,
    /// Whether the target is a definition, or is inside one.
    is_closed: bool,
    /// Whether the target is one of the properties, so that its value is whatever the user gives.
    is_given: bool,
}

impl<'a> Target<'a> {
    fn add(&mut self, fields: Vec<&'a Field>, scope: &Scope<'a>) {
        self.values.extend(fields.into_iter().map(|field| (&field.value, scope.clone())));
    }
}

/// Writes a reference for a message, up to its first index or call.
pub fn display_reference(expr: &Expr) -> String {
    let (base, suffixes) = split(expr);
    let names = suffixes.iter().take(3).map_while(|suffix| match suffix {
        Suffix::Select(name) => Some(name.text.as_str()),
        _ => None,
    });
    let base = base.as_name().unwrap_or("(...)");
    [base].into_iter().chain(names).map(|name| shorten(name).escape_debug().to_string()).collect::<Vec<_>>().join(".")
}

pub fn split(expr: &Expr) -> (&Expr, &[Suffix]) {
    if let ExprKind::Access(base, suffixes) = &expr.kind { (base.without_parentheses(), suffixes) } else { (expr, &[]) }
}

impl<'a> Translator<'a> {
    pub fn reference(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Disjuncts<'a>, Exhausted> {
        if let Some(disjuncts) = self.builtin(expr, scope)? {
            return Ok(disjuncts);
        }
        let Some(target) = self.locate(expr, scope)? else {
            return Ok(vec![Disjunct::unknown(format!("`{}` cannot be translated", display_reference(expr)))]);
        };
        let mut disjuncts = self.conjunction(target.values)?;
        if target.is_given {
            return Ok(vec![Disjunct::computed(Kinds::among(&disjuncts))]);
        }
        if target.is_closed {
            let close_id = self.new_close_id(true);
            disjuncts.iter_mut().for_each(|disjunct| disjunct.close(&[close_id]));
        }
        Ok(disjuncts)
    }

    /// Finds the declarations that a reference stands for. Returns `None` unless all of them are found.
    fn locate(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Option<Target<'a>>, Exhausted> {
        let (Expr { kind: ExprKind::Name(identifier), .. }, suffixes) = split(expr) else { return Ok(None) };
        self.spend_on_text(identifier)?;
        let mut target = Target::default();
        match scope.resolve(identifier) {
            Some(Binding::Parameter) => {
                target.add(self.file.body.fields_named(&Name::identifier(PARAMETER)), &self.root);
                target.is_given = true;
            }
            Some(Binding::Field { field, owner, level, scope }) => {
                let Some(name) = field.name() else { return Ok(None) };
                target.is_closed = name.is_definition();
                target.is_given = name.is_regular && level.is_some();
                if !target.is_given && self.is_declared_elsewhere(owner, name, scope.is_root())? {
                    return Ok(None);
                }
                target.add(owner.fields_named(name), &scope);
            }
            Some(Binding::Let(value, scope)) => target.values.push((value, scope)),
            _ => return Ok(None),
        }
        for suffix in suffixes {
            let Suffix::Select(name) = suffix else { return Ok(None) };
            let values = std::mem::take(&mut target.values);
            target.is_closed |= name.is_definition();
            if !self.select(values, name, &mut target)? || target.values.is_empty() {
                return Ok(None);
            }
        }
        self.spend(target.values.len())?;
        Ok(Some(target))
    }

    /// Adds the declarations of a field in each of `values`, and tells whether there can be no others.
    fn select(
        &mut self,
        values: Vec<(&'a Expr, Scope<'a>)>,
        name: &Name,
        target: &mut Target<'a>,
    ) -> Result<bool, Exhausted> {
        for (value, scope) in values {
            self.spend_on_text(&name.text)?;
            let other = value.without_parentheses();
            let is_complete = match other.as_struct() {
                Some(body) => {
                    self.spend(body.declarations.len())?;
                    target.add(body.fields_named(name), &scope.inside(body, None));
                    body.declarations.iter().all(|declaration| match declaration {
                        Declaration::Field(field) => field.name().is_some() || !name.is_regular,
                        Declaration::Embedding(_) | Declaration::Comprehension(..) => false,
                        Declaration::Let(..) | Declaration::Ellipsis => true,
                    })
                }
                None => {
                    let follow = |translator: &mut Self| {
                        let Some(inner) = translator.locate(other, &scope)? else { return Ok(false) };
                        target.is_closed |= inner.is_closed;
                        target.is_given |= inner.is_given;
                        translator.select(inner.values, name, target)
                    };
                    self.nested(other, follow)? == Some(true)
                }
            };
            // Only the type of a property is used, and more declarations could only narrow.
            if !is_complete && !target.is_given {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a field may have declarations besides those directly in `owner`.
    pub fn is_declared_elsewhere(&mut self, owner: &Struct, name: &Name, is_root: bool) -> Result<bool, Exhausted> {
        self.spend_on_text(&name.text)?;
        if is_root && name.is_regular {
            self.spend(owner.declarations.len() / 16)?;
            // A pattern or a computed label may stand for any name.
            if owner.fields().any(|field| field.name().is_none()) {
                return Ok(true);
            }
        }
        if self.file.label_counts.get(&name.text).is_none_or(|count| *count == owner.fields_named(name).len()) {
            return Ok(false);
        }
        // Any struct but the file may be unified with another.
        let mut unvisited = vec![owner];
        while let Some(body) = unvisited.pop().filter(|_| is_root) {
            self.spend(body.declarations.len() + name.text.len())?;
            for declaration in &body.declarations {
                match declaration {
                    Declaration::Embedding(Expr { kind: ExprKind::Struct(inner), .. })
                    | Declaration::Comprehension(_, Expr { kind: ExprKind::Struct(inner), .. })
                        if inner.fields_named(name).is_empty() =>
                    {
                        unvisited.push(inner);
                    }
                    Declaration::Embedding(_) | Declaration::Comprehension(..) => return Ok(true),
                    _ => {}
                }
            }
        }
        Ok(!is_root)
    }
}
