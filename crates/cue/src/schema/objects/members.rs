//! Gathers the fields and the patterns of the structs that make up one object, and decides on its other fields.

use std::collections::BTreeMap;

use machinery::budget::Exhausted;
use serde_json::{Value, json};

use crate::kinds::Kinds;
use crate::schema::disjunct::{CloseId, Disjunct, ScopedLiteral};
use crate::schema::field_schema::{Conjunct, Guarded, Keywords, object};
use crate::schema::path::ParameterStep;
use crate::schema::translator::Translator;
use crate::syntax::{Declaration, Expr, Field, Label, Struct};

pub struct Member<'a, 'f> {
    pub field: &'a Field,
    pub literal: &'f ScopedLiteral<'a, Struct>,
}

#[derive(Default)]
pub struct Members<'a, 'f> {
    pub named: BTreeMap<&'a str, Vec<Member<'a, 'f>>>,
    /// The names in `named`, in the order of their first declarations.
    pub order: Vec<&'a str>,
    /// The pattern constraints, each with the regular expression that a name must match, unless it is for all names.
    patterns: Vec<(Option<String>, Member<'a, 'f>)>,
    /// The close IDs that no `...` has reopened.
    pub close_ids: Vec<CloseId>,
    has_ellipsis: bool,
    pub has_unknown_conjunct: bool,
}

impl<'a> Member<'a, '_> {
    pub fn has(&self, close_id: &CloseId) -> bool {
        self.literal.close_ids.binary_search(close_id).is_ok()
    }

    pub fn conjunct(&self) -> Conjunct<'a> {
        Conjunct::new(&self.field.value, self.literal.scope.under(self.field), &self.literal.close_ids)
    }
}

impl<'a> Translator<'a> {
    pub(super) fn members<'f>(&mut self, disjunct: &'f Disjunct<'a>) -> Result<Members<'a, 'f>, Exhausted> {
        let mut members = Members {
            close_ids: disjunct.close_ids(),
            has_unknown_conjunct: disjunct.has_unknown_conjunct,
            ..Members::default()
        };
        for literal in &disjunct.structs {
            self.spend(literal.body.declarations.len() + members.close_ids.len())?;
            if literal.body.declarations.iter().any(|declaration| matches!(declaration, Declaration::Ellipsis)) {
                members.has_ellipsis = true;
                members.close_ids.retain(|close_id| literal.close_ids.binary_search(close_id).is_err());
            }
            for field in literal.body.fields() {
                let member = Member { field, literal };
                if let Some(name) = field.name().filter(|name| name.is_regular) {
                    self.spend_on_text(&name.text)?;
                    if !members.named.contains_key(&*name.text) {
                        members.order.push(&name.text);
                    }
                    members.named.entry(&name.text).or_default().push(member);
                } else if let Label::Pattern(_, label) = &field.label {
                    match self.name_pattern(label, literal)? {
                        Some(pattern) => members.patterns.push((pattern, member)),
                        None => {
                            self.note_gap(None, "one of its patterns for field names cannot be translated");
                            members.has_unknown_conjunct = true;
                        }
                    }
                }
            }
        }
        Ok(members)
    }

    /// Returns `None` if the label cannot be translated, and `Some(None)` if it matches all names.
    fn name_pattern(
        &mut self,
        label: &'a Expr,
        literal: &ScopedLiteral<'a, Struct>,
    ) -> Result<Option<Option<String>>, Exhausted> {
        let disjuncts = self.expand(label, &literal.scope)?;
        let [disjunct @ Disjunct { constant: None, has_unknown_conjunct: false, .. }] = disjuncts.as_slice() else {
            return Ok(None);
        };
        Ok(match disjunct.rules.as_slice() {
            _ if !disjunct.kinds.overlaps(Kinds::STRING) || !literal.guard.is_empty() => None,
            [] => Some(None),
            [("pattern", pattern)] => Some(pattern.as_str().map(str::to_owned)),
            _ => None,
        })
    }

    pub(super) fn matching_patterns<'m, 'f>(
        &mut self,
        name: &str,
        members: &'m Members<'a, 'f>,
    ) -> Result<Vec<&'m Member<'a, 'f>>, Exhausted> {
        let mut matching = Vec::new();
        for (pattern, member) in &members.patterns {
            self.spend(1)?;
            if pattern.is_none() || self.accepts(&json!({"pattern": pattern}), &name.into())? {
                matching.push(member);
            }
        }
        Ok(matching)
    }

    /// Adds the keywords for the fields that are not declared by name.
    pub(super) fn other_fields(
        &mut self,
        members: &Members<'a, '_>,
        keywords: &mut Keywords,
        guarded: &mut Vec<Guarded>,
    ) -> Result<(), Exhausted> {
        let (for_all, for_some): (Vec<_>, Vec<_>) = members.patterns.iter().partition(|(pattern, _)| pattern.is_none());
        let conjuncts: Vec<_> = for_all.iter().map(|(_, member)| member.conjunct()).collect();
        let mut by_pattern = Keywords::new();
        for (pattern, member) in &for_some {
            // The schema also applies to fields that have other declarations, which may supply or allow more.
            let mut is_shared = members.has_unknown_conjunct || for_some.len() > 1;
            for name in members.named.keys() {
                is_shared = is_shared || self.accepts(&json!({"pattern": pattern}), &(*name).into())?;
            }
            let tested = self.tested_below(None)?;
            let conjuncts = [conjuncts.as_slice(), &[member.conjunct()]].concat();
            let translated = self.field_schema(ParameterStep::AnyKey, tested, &conjuncts, is_shared)?;
            by_pattern.extend(pattern.clone().map(|pattern| (pattern, translated.schema)));
        }
        if !by_pattern.is_empty() {
            keywords.insert("patternProperties".into(), by_pattern.into());
        }
        self.spend(members.close_ids.len() * for_all.len())?;
        let is_closed =
            members.close_ids.iter().any(|close_id| !for_all.iter().any(|(_, member)| member.has(close_id)));
        let others = if is_closed && !members.has_unknown_conjunct {
            Value::Bool(false)
        } else if !conjuncts.is_empty() {
            let tested = self.tested_below(None)?;
            let translated =
                self.field_schema(ParameterStep::AnyKey, tested, &conjuncts, members.has_unknown_conjunct)?;
            if members.named.is_empty() && for_some.is_empty() {
                let lift = |rule: Guarded| Guarded { schema: object("additionalProperties", rule.schema), ..rule };
                guarded.extend(translated.guarded.into_iter().map(lift));
            } else if !translated.guarded.is_empty() {
                self.note_gap(Some(&ParameterStep::AnyKey), "it has a guard on a field outside it");
            }
            translated.schema
        } else if members.has_unknown_conjunct
            || members.has_ellipsis
            || members.named.is_empty()
            || !for_some.is_empty()
        {
            Value::Bool(true)
        } else {
            // Without the keyword, other fields are reported as undeclared.
            return Ok(());
        };
        keywords.insert("additionalProperties".into(), others);
        Ok(())
    }
}
