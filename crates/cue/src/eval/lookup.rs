//! Finds what a reference points at, and reads a node's value.

use super::node::{Conjunct, Context, Env, InputPath, Source};
use super::{Atom, Bottom, Evaluator, FailureKind, Kinds, Label, Node, Outcome, Problem, Term};
use crate::program::{Expr, Presence, Reference, Root, Step};

impl<'a> Evaluator<'a> {
    pub(super) fn scope(&'a self, env: Option<&'a Env<'a>>, up: usize) -> Outcome<'a, &'a Env<'a>> {
        self.spend(up / 8)?;
        let found = std::iter::successors(env, |env| env.parent).nth(up);
        found.ok_or_else(|| self.fail(Problem::Unsupported("a reference out of its scope")))
    }

    pub(super) fn resolve(
        &'a self,
        reference: &'a Reference,
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Term<'a>> {
        let mut term = match &reference.root {
            Root::Field { up, name } => Term::Node(self.declared_field(self.scope(env, *up)?.node, Label::of(name))?),
            Root::DynamicField { up, label } => {
                let scope = self.scope(env, *up)?;
                let name = self.as_string(self.evaluate(label, Some(scope), context)?)?;
                Term::Node(self.declared_field(scope.node, Label::Regular(name))?)
            }
            Root::Let { up, index } => Term::Node(self.let_value(self.scope(env, *up)?, *index, context)?),
            Root::Variable { up } => Term::Node(self.scope(env, *up)?.node),
            Root::Value(value) => self.evaluate(value, env, context)?,
        };
        for step in &reference.steps {
            term = match step {
                Step::Select(name) => Term::Node(self.select(term, Label::of(name))?),
                Step::Index(index) => Term::Node(self.select(term, self.label_of(index, env, context)?)?),
                Step::Slice(bounds) => self.slice(term, bounds, env, context)?,
            };
        }
        Ok(term)
    }

    fn let_value(&'a self, scope: &'a Env<'a>, index: usize, context: Context<'a>) -> Outcome<'a, &'a Node<'a>> {
        self.spend(scope.lets.len() / 8)?;
        if let Some((_, known)) = scope.lets.iter().find(|(used, _)| *used == index) {
            return Ok(known);
        }
        let value = scope.body.and_then(|body| body.lets.get(index));
        let value = value.ok_or_else(|| self.fail(Problem::Unsupported("a reference out of its scope")))?;
        let conjunct = Conjunct::new(Source::Expr(value, Some(scope)), Context { tag: None, ..context });
        let node = self.at(scope.node, value.position, || self.temporary(&[conjunct]))?;
        scope.lets.push((index, node));
        Ok(node)
    }

    fn label_of(&'a self, index: &'a Expr, env: Option<&'a Env<'a>>, context: Context<'a>) -> Outcome<'a, Label<'a>> {
        // An index only chooses a value, so it is not where that value comes from.
        let outer_input = self.input.get();
        let label = match self.operand(index, env, context, Kinds::INT.or(Kinds::STRING))? {
            Term::Atom(Atom::String(name)) => Label::Regular(name),
            number => Label::Index(self.as_index(number)?),
        };
        self.input.set(outer_input);
        Ok(label)
    }

    pub(crate) fn as_index(&'a self, term: Term<'a>) -> Outcome<'a, usize> {
        let Term::Atom(Atom::Number(number)) = term else { return Err(self.wrong_kind(term, Kinds::INT)) };
        let index = number.to_i64().and_then(|index| usize::try_from(index).ok());
        index.ok_or_else(|| self.fail(Problem::Call("index", "it is negative or too large")))
    }

    fn slice(
        &'a self,
        term: Term<'a>,
        bounds: &'a [Option<Expr>; 2],
        env: Option<&'a Env<'a>>,
        context: Context<'a>,
    ) -> Outcome<'a, Term<'a>> {
        let whole = self.concrete_of(term, Kinds::LIST.or(Kinds::BYTES))?;
        let bound = |bound: &'a Expr| self.as_index(self.operand(bound, env, context, Kinds::INT)?);
        let [start, end] = bounds.each_ref().map(|each| each.as_ref().map(bound).transpose());
        let start = start?.unwrap_or(0);
        let end = end?;
        let out_of_range = || self.fail(Problem::Call("slice", "its bounds are out of range"));
        if let Term::Atom(Atom::Bytes(bytes)) = whole {
            return Ok(Atom::Bytes(bytes.get(start..end.unwrap_or(bytes.len())).ok_or_else(out_of_range)?).into());
        }
        let items = self.items(whole)?;
        self.list_of(items.get(start..end.unwrap_or(items.len())).ok_or_else(out_of_range)?.to_vec())
    }

    /// Finds a field of the struct in which a reference is written.
    fn declared_field(&'a self, node: &'a Node<'a>, label: Label<'a>) -> Outcome<'a, &'a Node<'a>> {
        self.run_tasks(node, Some(label))?;
        self.field(node, label)
    }

    pub(crate) fn select(&'a self, term: Term<'a>, label: Label<'a>) -> Outcome<'a, &'a Node<'a>> {
        let mut node = self.node_of(Source::Term(term))?;
        loop {
            self.run_tasks(node, Some(label))?;
            if !node.disjunctions.is_empty() && node.stands_for.is_none() {
                self.finish(node)?;
            }
            if let Some(error) = node.error.get() {
                return Err(error);
            }
            match self.stand_in(node)? {
                Some(next) => node = next,
                None if node.disjunctions.is_empty() || node.running.get() > 0 || node.stands_for.is_some() => {
                    return self.field(node, label);
                }
                None => return Err(node.failure().unwrap_or_else(|| self.fail(Problem::Ambiguous))),
            }
        }
    }

    fn field(&'a self, node: &'a Node<'a>, label: Label<'a>) -> Outcome<'a, &'a Node<'a>> {
        self.spend(label.text().len() / 32 + node.postponed.len())?;
        let field = node.child(label);
        let presence = field.map_or(Ok(Presence::Absent), |field| self.presence(field))?;
        if let Some(unknown) = node.unknown_declaration(label) {
            return Err(unknown);
        }
        match (field, presence) {
            (Some(field), Presence::Regular | Presence::Required) => Ok(field),
            (_, Presence::Optional) => Err(self.fail(Problem::Missing(label))),
            _ => Err(self.missing(node, label)?),
        }
    }

    /// Says why a field is not there. That is a fault only if no more data could add it.
    fn missing(&'a self, node: &'a Node<'a>, label: Label<'a>) -> Outcome<'a, &'a Bottom<'a>> {
        if node.running.get() > 0 {
            // Without any struct yet, the node waits for the very expression that asks for its field.
            return Ok(self.fail(if node.structs.is_empty() { Problem::Cycle } else { Problem::Missing(label) }));
        }
        self.finish(node)?;
        if let Some(failure) = node.failure().filter(|failure| failure.kind != FailureKind::Unknown) {
            return Ok(failure);
        }
        let may_get_it = match label {
            Label::Special(_) => true,
            Label::Index(_) => {
                node.length.get().map_or(node.kinds.get().overlaps(Kinds::LIST), |length| !length.is_closed)
            }
            Label::Regular(_) if !node.kinds.get().overlaps(Kinds::STRUCT) => false,
            Label::Regular(_) => {
                let tags = self.closing_tags(node)?;
                tags.is_empty() || self.is_allowed(self.new_node(Some(node), Some(label))?, &tags)?
            }
        };
        Ok(self.fail(if may_get_it { Problem::Missing(label) } else { Problem::Forbidden(label) }))
    }

    /// Returns the node whose value counts in place of this one's.
    fn stand_in(&'a self, node: &'a Node<'a>) -> Outcome<'a, Option<&'a Node<'a>>> {
        if let Some((target, _)) = node.shared.get() {
            return Ok(Some(target));
        }
        if let Some(candidate) = node.candidate.get() {
            // A value outside the candidate would keep what it has read, although the candidate may be dropped.
            let reader = self.site.get().0;
            let is_candidate = |node: &'a Node<'a>| std::ptr::eq(node, candidate);
            let is_inside = reader.is_some_and(|reader| is_candidate(reader) || reader.ancestors().any(is_candidate));
            return if is_inside { Ok(Some(candidate)) } else { Err(self.fail(Problem::Cycle)) };
        }
        node.alternatives.get().map(|alternatives| self.default_of(node, alternatives)).transpose()
    }

    /// Follows shared values, as far as they are known.
    pub(super) fn follow(&'a self, mut node: &'a Node<'a>) -> Outcome<'a, &'a Node<'a>> {
        while let Some((target, _)) = node.shared.get() {
            self.spend(1)?;
            node = target;
        }
        Ok(node)
    }

    /// Evaluates a node, and returns the one that holds its value and all its alternatives.
    pub(super) fn evaluated(&'a self, mut node: &'a Node<'a>) -> Outcome<'a, &'a Node<'a>> {
        loop {
            self.finish(node)?;
            match node.shared.get() {
                Some((target, _)) => node = target,
                None => return Ok(node),
            }
        }
    }

    /// Evaluates a node, and returns the one that holds its value, or its default. That node may have a failure.
    pub(super) fn chosen(&'a self, mut node: &'a Node<'a>) -> Outcome<'a, &'a Node<'a>> {
        loop {
            self.finish(node)?;
            match self.stand_in(node)?.filter(|_| node.error.get().is_none()) {
                Some(next) => node = next,
                None => return Ok(node),
            }
        }
    }

    /// Returns the value of a term as an atom, a struct or a list.
    pub(crate) fn concrete(&'a self, term: Term<'a>) -> Outcome<'a, Term<'a>> {
        self.concrete_of(term, Kinds::ALL)
    }

    /// Like [`Self::concrete`], for a value that must be of one of the `wanted` kinds.
    pub(crate) fn concrete_of(&'a self, term: Term<'a>, wanted: Kinds) -> Outcome<'a, Term<'a>> {
        let (found, lack) = match term {
            Term::Atom(_) => (term, None),
            Term::Type(_) | Term::Check(_) => (term, Some(Problem::NotConcrete(term))),
            Term::Node(node) => self.read(node)?,
        };
        if !found.kinds().overlaps(wanted) {
            return Err(self.wrong_kind(found, wanted));
        }
        lack.map_or(Ok(found), |problem| Err(self.fail(problem)))
    }

    /// Returns a node's value, with the reason for which it is not concrete.
    fn read(&'a self, node: &'a Node<'a>) -> Outcome<'a, (Term<'a>, Option<Problem<'a>>)> {
        let node = self.chosen(node)?;
        let rank = |input: Option<&InputPath<'a>>| input.map(|input| input.source);
        if rank(node.input.get()) > rank(self.input.get()) {
            self.input.set(node.input.get());
        }
        match (node.failure(), node.atom.get()) {
            // The value of `a: b + 1, b: a - 1, a: 2` is known before the first conjunct can be checked.
            (Some(failure), Some(atom)) if failure.kind == FailureKind::Cycle => Ok((atom.into(), None)),
            (Some(failure), _) if self.may_be_unchecked(node, failure) => {
                Err(self.fail(Problem::Unsupported("an operand that breaks its own constraint")))
            }
            (Some(failure), _) => Err(failure),
            (None, Some(atom)) => Ok((atom.into(), None)),
            (None, None) if node.is_list() || node.is_struct() => Ok((Term::Node(node), None)),
            (None, None) if node.running.get() > 0 => Err(self.fail(Problem::Cycle)),
            (None, None) => Ok((Term::Node(node), Some(Problem::NotConcrete(Term::Node(node))))),
        }
    }

    /// Whether CUE may miss a failure. It does not always apply a constraint that is written inside an operand, as in
    /// `("A" & =~"^[a-z]") + "b"`.
    fn may_be_unchecked(&self, node: &'a Node<'a>, failure: &Bottom<'a>) -> bool {
        let is_own = failure.node.is_some_and(|failed| std::ptr::eq(failed, node));
        let is_violation = matches!(failure.problem, Problem::Violation(..));
        node.label.is_none() && is_own && is_violation && !self.is_testing_existence.get()
    }

    /// Returns the regular fields of a struct, or the items of a list, in the order in which `for` visits them.
    pub(crate) fn members(&'a self, node: &'a Node<'a>) -> Outcome<'a, Vec<&'a Node<'a>>> {
        let mut members = Vec::new();
        for child in node.children.iter().filter(|child| child.label.is_some_and(Label::is_data)) {
            self.spend(1)?;
            match self.presence(child)? {
                Presence::Regular => members.push(child),
                Presence::Required => return Err(self.fail_at(child, Problem::Required)),
                Presence::Optional | Presence::Absent => {}
            }
        }
        Ok(members)
    }

    /// Counts the regular fields of a struct, or the items of a list.
    pub(crate) fn count_members(&'a self, node: &'a Node<'a>) -> Outcome<'a, usize> {
        if let Some(length) = node.length.get() {
            return Ok(length.min);
        }
        let mut count = 0;
        for child in node.children.iter().filter(|child| child.label.is_some_and(Label::is_data)) {
            self.spend(1)?;
            count += usize::from(self.presence(child)? == Presence::Regular);
        }
        Ok(count)
    }

    /// Returns a copy of a value's data, without its validators, patterns and closedness. What is not concrete stays.
    pub(crate) fn data_of(&'a self, term: Term<'a>) -> Outcome<'a, Term<'a>> {
        let _level = self.descend()?;
        let node = match self.concrete(term) {
            Ok(Term::Node(node)) => node,
            Err(failure) if failure.kind == FailureKind::Incomplete => return Ok(term),
            other => return other,
        };
        let mut members = Vec::new();
        for child in node.children.iter() {
            if let Some(label) = child.label.filter(|label| label.is_data())
                && self.presence(child)? == Presence::Regular
            {
                members.push((label, self.data_of(Term::Node(child))?));
            }
        }
        if node.is_list() {
            self.list_of(members.into_iter().map(|(_, item)| item).collect())
        } else {
            self.struct_of(members)
        }
    }

    pub(crate) fn items(&'a self, list: Term<'a>) -> Outcome<'a, Vec<Term<'a>>> {
        let Term::Node(list) = self.concrete_of(list, Kinds::LIST)? else { return Ok(Vec::new()) };
        Ok(self.members(list)?.into_iter().map(Term::Node).collect())
    }
}
