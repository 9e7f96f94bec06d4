//! Adds conjuncts to a node. Literals take effect at once, and whatever reads another node becomes a task.

use serde_json::Value as Json;

use super::disjunctions::Disjunction;
use super::node::{Conjunct, Context, Env, InputPath, ListLength, Pattern, Source};
use super::order::StructUse;
use super::tasks::{Task, Work};
use super::{Atom, Evaluator, Kinds, Label, Node, Outcome, Problem, Term};
use crate::number::Number;
use crate::program::{Declaration, Expr, ExprKind, Item, Presence, Struct};

/// Returns the value of an expression that is a literal or a type.
pub fn literal(expr: &Expr) -> Option<Term<'_>> {
    Some(match &expr.kind {
        ExprKind::Type(kinds) => Term::Type(*kinds),
        ExprKind::Null => Atom::Null.into(),
        ExprKind::Bool(truth) => Atom::Bool(*truth).into(),
        ExprKind::Number(number) => Atom::Number(number).into(),
        ExprKind::String(text) => Atom::String(text).into(),
        ExprKind::Bytes(bytes) => Atom::Bytes(bytes).into(),
        _ => return None,
    })
}

impl<'a> Evaluator<'a> {
    /// Adds a conjunct to a node that has been started. A failure becomes the node's.
    pub(super) fn add(&'a self, node: &'a Node<'a>, Conjunct { source, context, .. }: Conjunct<'a>) {
        let position = match source {
            Source::Expr(expr, _) => expr.position,
            _ => node.position.get(),
        };
        node.position.set(position);
        if let Err(error) = self.at(node, position, || self.add_source(node, source, context)) {
            self.record(node, None, error);
        }
    }

    pub(super) fn add_expr(
        &'a self,
        node: &'a Node<'a>,
        expr: &'a Expr,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) {
        self.add(node, Conjunct::new(Source::Expr(expr, env), context));
    }

    fn add_source(&'a self, node: &'a Node<'a>, source: Source<'a>, context: Context<'a>) -> Outcome<'a, ()> {
        let _level = self.descend()?;
        match source {
            Source::Expr(expr, env) => self.add_syntax(node, expr, env, context),
            Source::Guarded(guard, field) => self.add_guarded(node, guard, field, context),
            Source::Term(Term::Node(target)) => self.schedule(node, Task::new(Work::Copy(target), context)),
            Source::Term(term) => self.add_term(node, term, context),
            Source::Json(json, input) => self.add_json(node, json, input, context),
            Source::Items(items) | Source::OpenItems(items) => {
                let conjuncts = items.iter().map(|item| Conjunct::new(Source::Term(*item), context));
                self.add_items(node, conjuncts.collect(), matches!(source, Source::Items(_)), context)
            }
            Source::Fields(fields) => {
                let conjuncts = fields.iter().map(|(label, term)| (*label, Source::Term(*term)));
                self.add_data_struct(node, source, conjuncts.collect(), context)
            }
            Source::AnyOf(terms) => self.add_disjunction(node, Disjunction::of_terms(terms, context)),
            Source::Result(target) => self.schedule(node, Task::new(Work::CopyResult(target), context)),
            Source::Unknown(origin) => Err(self.fail(Problem::Unknown(origin))),
        }
    }

    fn add_syntax(
        &'a self,
        node: &'a Node<'a>,
        expr: &'a Expr,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        if let Some(term) = literal(expr) {
            return self.add_term(node, term, context);
        }
        match &expr.kind {
            ExprKind::Struct(body) => return self.add_struct(node, expr, body, env, context),
            ExprKind::Unification(operands) => operands.iter().for_each(|each| self.add_expr(node, each, env, context)),
            ExprKind::Aliased(value) => self.add_expr(node, value, Some(self.frame(env, node, None, None)?), context),
            ExprKind::Close(value) => {
                self.restrict(node, Term::Type(Kinds::STRUCT))?;
                self.add_expr(node, value, env, self.closing(node, context, false)?);
            }
            ExprKind::Disjunction(disjuncts) => {
                return self.add_disjunction(node, Disjunction::written(disjuncts, env, context));
            }
            _ => return self.schedule(node, Task::new(Work::Evaluate(expr, env), context)),
        }
        Ok(())
    }

    fn add_struct(
        &'a self,
        node: &'a Node<'a>,
        expr: &'a Expr,
        body: &'a Struct,
        outer: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let context = self.enter_struct(node, body, context)?;
        self.spend_on_entries(1)?;
        node.structs.push(StructUse::written(expr, context));
        self.mark_as_struct(node, body, context)?;
        let env = self.frame(outer, node, None, Some(body))?;
        body.declarations.iter().try_for_each(|declaration| self.declare(node, declaration, env, context))
    }

    /// Makes the node a struct, unless the literal may only stand for what it embeds.
    pub(super) fn mark_as_struct(
        &'a self,
        node: &'a Node<'a>,
        body: &'a Struct,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let is_data = |declaration: &Declaration| match declaration {
            Declaration::Field(name, field) => name.is_regular && field.presence == Presence::Regular,
            Declaration::Dynamic(_, field) => field.presence == Presence::Regular,
            _ => false,
        };
        let embeds = |declaration: &Declaration| {
            matches!(declaration, Declaration::Embedding(_) | Declaration::Comprehension(_))
        };
        self.spend(body.declarations.len() / 8)?;
        node.has_acyclic_value.set(node.has_acyclic_value.get() || !context.is_cyclic);
        if body.declarations.iter().any(embeds) && !body.declarations.iter().any(is_data) {
            node.may_be_empty_struct.set(true);
            return Ok(());
        }
        self.restrict(node, Term::Type(Kinds::STRUCT))
    }

    /// Adds one declaration of a struct whose frame is `env`.
    pub(super) fn declare(
        &'a self,
        node: &'a Node<'a>,
        declaration: &'a Declaration,
        env: &'a Env<'a>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        match declaration {
            Declaration::Field(name, field) => {
                self.add_child(node, Label::of(name), field.presence, Conjunct::of_field(field, env, context))
            }
            Declaration::Dynamic(label, field) => {
                self.schedule(node, Task::new(Work::Dynamic(label, field, env), context))
            }
            Declaration::Pattern(label, field) => {
                self.schedule(node, Task::new(Work::Pattern(label, field, env), context))
            }
            Declaration::Embedding(value) => {
                self.add_expr(node, value, Some(env), self.embedding(node, context)?);
                Ok(())
            }
            Declaration::Comprehension(comprehension) => self.add_comprehension(node, comprehension, env, context),
        }
    }

    /// Gives a conjunct to one of the node's fields or items, which is created if it is new.
    pub(super) fn add_child(
        &'a self,
        node: &'a Node<'a>,
        label: Label<'a>,
        presence: Presence,
        conjunct: Conjunct<'a>,
    ) -> Outcome<'a, ()> {
        self.spend(label.text().len() / 32)?;
        let child = match node.child(label) {
            Some(child) => child,
            None if node.is_iterated.get() && label.is_data() => {
                return Err(self.fail(Problem::FieldAfterIteration(label)));
            }
            None => {
                let child = self.new_node(Some(node), Some(label))?;
                child.position.set(conjunct.field.map(|field| field.position).unwrap_or_default());
                node.add_child(child);
                if !node.postponed.is_empty() || node.running.get() > 1 || node.valid_at.get().is_some() {
                    self.late_conjuncts.set(self.late_conjuncts.get() + 1);
                }
                child
            }
        };
        child.presence.set(child.presence.get().max(presence));
        self.append(child, conjunct)
    }

    /// Appends a conjunct to a node's own, and passes it on to whatever has used the earlier ones.
    pub(super) fn append(&'a self, node: &'a Node<'a>, conjunct: Conjunct<'a>) -> Outcome<'a, ()> {
        self.spend_on_entries(1)?;
        node.conjuncts.push(conjunct);
        if node.is_started.get() {
            self.add_late(node, conjunct)?;
        }
        for (copier, context) in Vec::from_iter(node.copiers.iter()) {
            self.copy_late(copier, node, conjunct, context)?;
        }
        Ok(())
    }

    /// Adds a conjunct to a node whose value may have been read already.
    pub(super) fn add_late(&'a self, node: &'a Node<'a>, conjunct: Conjunct<'a>) -> Outcome<'a, ()> {
        self.late_conjuncts.set(self.late_conjuncts.get() + 1);
        if node.is_default_used.get() {
            return Err(self.fail_at(node, Problem::Unsupported("a default that decides its own value")));
        }
        node.alternatives.set(None);
        if let Some((target, context)) = node.shared.take() {
            self.copy_conjuncts(node, target, context)?;
        }
        self.add(node, conjunct);
        Ok(())
    }

    /// Adds a list literal, whose comprehensions are run first.
    pub(super) fn add_list(
        &'a self,
        node: &'a Node<'a>,
        (items, rest): (&'a [Item], Option<&'a Expr>),
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        let conjunct = |value: &'a Expr, env| Conjunct::new(Source::Expr(value, env), context);
        let mut conjuncts = Vec::new();
        for item in items {
            match item {
                Item::Value(value) => conjuncts.push(conjunct(value, env)),
                Item::Comprehension(comprehension) => {
                    let results = self.results_of(&comprehension.clauses, env, context)?;
                    conjuncts.extend(results.into_iter().map(|env| conjunct(&comprehension.body, env)));
                }
            }
        }
        let count = conjuncts.len();
        self.add_items(node, conjuncts, rest.is_none(), context)?;
        match rest.filter(|rest| !matches!(rest.kind, ExprKind::Type(Kinds::ALL))) {
            Some(rest) => self.add_pattern(node, Pattern::ItemsFrom(count, conjunct(rest, env))),
            None => Ok(()),
        }
    }

    pub(super) fn add_items(
        &'a self,
        node: &'a Node<'a>,
        items: Vec<Conjunct<'a>>,
        is_closed: bool,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        node.has_acyclic_value.set(node.has_acyclic_value.get() || !context.is_cyclic);
        self.restrict(node, Term::Type(Kinds::LIST))?;
        let count = items.len();
        let earlier = node.length.get().unwrap_or(ListLength { min: 0, is_closed: false });
        if (earlier.is_closed && count > earlier.min) || (is_closed && count < earlier.min) {
            return Err(self.fail(Problem::ListLengths(earlier.min, count)));
        }
        node.length.set(Some(ListLength { min: earlier.min.max(count), is_closed: earlier.is_closed || is_closed }));
        let mut items = items.into_iter().enumerate();
        items.try_for_each(|(index, item)| self.add_child(node, Label::Index(index), Presence::Regular, item))
    }

    fn add_data_struct(
        &'a self,
        node: &'a Node<'a>,
        source: Source<'a>,
        fields: Vec<(Label<'a>, Source<'a>)>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        node.has_acyclic_value.set(node.has_acyclic_value.get() || !context.is_cyclic);
        self.restrict(node, Term::Type(Kinds::STRUCT))?;
        node.structs.push(StructUse::data(source, context));
        let mut fields = fields.into_iter();
        fields.try_for_each(|(label, value)| {
            self.add_child(node, label, Presence::Regular, Conjunct::new(value, context))
        })
    }

    fn add_json(
        &'a self,
        node: &'a Node<'a>,
        json: &'a Json,
        input: Option<&'a InputPath<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, ()> {
        node.input.set(node.input.get().or(input));
        let member = |label: Label<'a>, json: &'a Json| {
            let path = input.map(|parent| {
                self.keep(&self.memory.inputs, InputPath { source: parent.source, parent: Some((parent, label)) })
            });
            Ok((label, Source::Json(json, path.transpose()?)))
        };
        let atom = match json {
            Json::Null => Atom::Null,
            Json::Bool(truth) => Atom::Bool(*truth),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => self.integer(whole)?,
                None => self.number(Number::from_decimal(&number.to_string()))?,
            },
            Json::String(text) => Atom::String(text),
            Json::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| member(Label::Index(index), item));
                let items = items.map(|item| item.map(|(_, source)| Conjunct::new(source, context)));
                return self.add_items(node, items.collect::<Outcome<'a, _>>()?, true, context);
            }
            Json::Object(fields) => {
                let fields = fields.iter().map(|(name, value)| member(Label::Regular(name), value));
                return self.add_data_struct(
                    node,
                    Source::Json(json, input),
                    fields.collect::<Outcome<'a, _>>()?,
                    context,
                );
            }
        };
        self.add_term(node, atom.into(), context)
    }

    pub(super) fn add_pattern(&'a self, node: &'a Node<'a>, pattern: Pattern<'a>) -> Outcome<'a, ()> {
        self.spend_on_entries(1)?;
        self.spend(node.children.len() / 8)?;
        node.patterns.push(pattern);
        // The other children apply the pattern when they are first used.
        let mut used = node.children.iter().filter(|child| child.is_started.get() || !child.copiers.is_empty());
        used.try_for_each(|child| self.apply_patterns(child))
    }

    /// Gives a field or an item the conjuncts of those of its parent's patterns that it has not seen yet.
    pub(super) fn apply_patterns(&'a self, node: &'a Node<'a>) -> Outcome<'a, ()> {
        let Some((parent, label)) = node.parent.zip(node.label).filter(|_| node.stands_for.is_none()) else {
            return Ok(());
        };
        while let Some(pattern) = parent.patterns.get(node.applied_patterns.get()) {
            self.spend(1)?;
            node.applied_patterns.set(node.applied_patterns.get() + 1);
            match (pattern, label) {
                (Pattern::ItemsFrom(first, conjunct), Label::Index(index)) if index >= first => {
                    self.append(node, conjunct)?;
                }
                (Pattern::Fields { matcher, field, env, context }, Label::Regular(name))
                    if self.matches(matcher, name)? =>
                {
                    let env = self.frame(Some(env), node, Some(label), None)?;
                    self.append(node, Conjunct::of_field(field, env, context))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn matches(&'a self, matcher: Term<'a>, name: &'a str) -> Outcome<'a, bool> {
        if let Term::Type(kinds) = matcher {
            return Ok(kinds.overlaps(Kinds::STRING));
        }
        let unified = self.all_of(&[matcher, Atom::String(name).into()])?;
        self.finish(unified)?;
        match unified.failure() {
            Some(error) if error.kind == super::FailureKind::Unknown => Err(error),
            failure => Ok(failure.is_none()),
        }
    }
}
