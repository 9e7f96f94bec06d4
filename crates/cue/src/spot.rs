//! The schema of one place in the properties, from all the expressions that apply there.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use super::IMMUTABLE;
use super::form::{Form, Kinds, Mark, Seal};
use super::guard::Assumption;
use super::presence::Tested;
use super::scope::Scope;
use super::syntax::{Expr, Field, address};
use super::translator::{Frame, Outcome, Translator};

/// Of fields and items inside one another.
const MAX_LEVELS: usize = 32;
/// Mostly for the memory of its schema.
const STEPS_PER_SPOT: usize = 128;
const STEPS_PER_FORM: usize = 32;

pub type Keywords = Map<String, Value>;

#[derive(Clone)]
pub struct Conjunct<'a> {
    value: &'a Expr,
    scope: Scope<'a>,
    seals: Vec<Seal>,
}

impl<'a> Conjunct<'a> {
    /// `seals` are those of the struct or the list that it is in.
    pub fn new(value: &'a Expr, scope: Scope<'a>, seals: &[Seal]) -> Self {
        Conjunct { value, scope, seals: seals.iter().copied().filter(|seal| seal.is_deep).collect() }
    }
}

/// What becomes of a field that the properties leave out.
#[derive(Clone, Default, PartialEq)]
pub enum Absent {
    /// CUE refuses the properties.
    Refused,
    /// It is optional.
    Omitted,
    Value(Value),
    /// It may get a value.
    #[default]
    Unknown,
}

#[derive(Default)]
pub struct Facts<'a> {
    pub absent: Absent,
    pub fields: BTreeMap<&'a str, Facts<'a>>,
}

/// A schema that applies under guards, which may test the fields of an enclosing object.
pub struct Guarded {
    pub assumptions: Vec<Assumption>,
    pub schema: Value,
}

#[derive(Default)]
pub struct Spot<'a> {
    pub schema: Value,
    pub facts: Facts<'a>,
    /// Left for the objects whose fields their guards test.
    pub guarded: Vec<Guarded>,
}

impl Spot<'_> {
    pub fn of(schema: Value) -> Self {
        Spot { schema, ..Spot::default() }
    }
}

impl<'a> Translator<'a> {
    pub fn spot(
        &mut self,
        step: String,
        tested: Vec<&'a Tested<'a>>,
        conjuncts: &[Conjunct<'a>],
        is_vague: bool,
    ) -> Outcome<Spot<'a>> {
        self.spend(STEPS_PER_SPOT + conjuncts.iter().map(|conjunct| 1 + conjunct.seals.len()).sum::<usize>())?;
        let mut sealed = BTreeMap::<_, Vec<_>>::new();
        for (index, conjunct) in conjuncts.iter().enumerate() {
            conjunct.seals.iter().for_each(|seal| sealed.entry(seal.id).or_default().push(index));
        }
        let nodes = conjuncts.iter().map(|conjunct| address(conjunct.value));
        let nodes = nodes.chain(tested.iter().map(|tested| address(*tested))).collect();
        let identity = (nodes, sealed.into_values().collect::<BTreeSet<_>>(), is_vague);
        if let Some(outer) = self.frames.iter_mut().find(|frame| frame.identity == identity) {
            self.references += 1;
            let name = outer.definition.get_or_insert_with(|| self.references.to_string());
            return Ok(Spot::of(reference(name)));
        }
        if self.frames.len() >= MAX_LEVELS {
            self.gap(Some(&step), "it is nested too deeply");
            return Ok(Spot::of(json!({})));
        }
        self.frames.push(Frame { step, tested, identity, definition: None });
        let mut forms = vec![Form { is_vague, ..Form::of(Kinds::ALL) }];
        for conjunct in conjuncts {
            let mut more = self.expand(conjunct.value, &conjunct.scope)?;
            self.spend(more.iter().map(Form::size).sum::<usize>() * conjunct.seals.len() / 4)?;
            more.iter_mut().for_each(|form| form.seal(&conjunct.seals));
            forms = self.unify(forms, &more)?;
        }
        let mut spot = self.alternatives(forms)?;
        if let Some(name) = self.frames.pop().and_then(|frame| frame.definition) {
            let schema = std::mem::replace(&mut spot.schema, reference(&name));
            self.definitions.insert(name, schema);
        }
        Ok(spot)
    }

    /// Adds what the comments of a field's declarations say.
    pub fn annotate(&mut self, schema: &mut Value, fields: &[&Field]) -> Outcome<()> {
        let Some(keywords) = schema.as_object_mut() else { return Ok(()) };
        if let Some(text) = fields.iter().map(|field| &field.notes.description).find(|text| !text.is_empty()) {
            self.spend_on_text(text)?;
            keywords.insert("description".into(), text.as_str().into());
        }
        if fields.iter().any(|field| field.notes.is_immutable) {
            keywords.insert(IMMUTABLE.into(), true.into());
        }
        Ok(())
    }

    /// A form's type and rules.
    pub fn keywords(&mut self, form: &Form<'a>) -> Outcome<Keywords> {
        let mut keywords = Keywords::from_iter(form.kinds.keyword().map(|kinds| ("type".into(), kinds)));
        for (keyword, argument) in &form.rules {
            self.spend(STEPS_PER_FORM)?;
            add(&mut keywords, keyword, self.copy(argument)?);
        }
        Ok(keywords)
    }

    /// `None` if it is a constant that breaks its own rules.
    fn arm(&mut self, form: &Form<'a>) -> Outcome<Option<Spot<'a>>> {
        self.spend(STEPS_PER_FORM)?;
        let keywords = self.keywords(form)?;
        let mut spot = match &form.constant {
            Some(value) if !form.rules.is_empty() && !self.accepts(&keywords.clone().into(), value)? => {
                return Ok(None);
            }
            Some(value) => {
                let facts = Facts { absent: Absent::Value(self.copy(value)?), ..Facts::default() };
                Spot { facts, ..Spot::of(json!({"const": **value})) }
            }
            None if form.kinds == Kinds::STRUCT && !form.structs.is_empty() => self.object(form, keywords)?,
            None if form.kinds == Kinds::LIST && !form.lists.is_empty() => self.list(form, keywords)?,
            None => {
                // A validator of lists or structs may be content with an empty one.
                let is_container = form.kinds == Kinds::LIST || form.kinds == Kinds::STRUCT;
                let absent = if is_container || !form.structs.is_empty() { Absent::Unknown } else { Absent::Refused };
                Spot { facts: Facts { absent, ..Facts::default() }, ..Spot::of(keywords.into()) }
            }
        };
        if form.is_vague {
            spot.facts = Facts::default();
        }
        form.gap.iter().for_each(|why| self.gap(None, why));
        Ok(Some(spot))
    }

    fn alternatives(&mut self, forms: Vec<Form<'a>>) -> Outcome<Spot<'a>> {
        let (mut arms, references) = (Vec::new(), self.references);
        for form in &forms {
            arms.extend(self.arm(form)?.map(|spot| (form, spot)));
        }
        let absent = absent(&arms);
        let has_default = arms.iter().any(|(form, _)| form.mark == Mark::Default);
        let has_contents = |spot: &Spot<'_>| spot.schema.get("const").is_none_or(|value| *value != json!([]));
        let containers = arms.iter().filter(|(form, spot)| form.kinds.meets(Kinds::CONTAINER) && has_contents(spot));
        let (containers, is_alone) = (containers.count(), arms.len() == 1);
        let (mut spot, mut schemas) = (Spot::default(), Vec::new());
        for (form, arm) in arms {
            // Such a rule is about the contents of one arm, and would be applied to those of all.
            if containers == 1 {
                spot.guarded.extend(arm.guarded);
            } else if !arm.guarded.is_empty() {
                self.gap(None, "one of its alternatives has a guard on a field outside it");
            }
            spot.facts.fields.extend(arm.facts.fields.into_iter().filter(|_| is_alone));
            schemas.push((form.kinds, arm.schema));
        }
        spot.schema = self.any_of(schemas, self.references == references)?;
        if let (Absent::Value(default), Some(keywords), true) = (&absent, spot.schema.as_object_mut(), has_default) {
            keywords.insert("default".into(), self.copy(default)?);
        }
        spot.facts.absent = absent;
        Ok(spot)
    }

    /// Gathers constants into an `enum` and bare types into one `type`, which give better messages.
    fn any_of(&mut self, schemas: Vec<(Kinds, Value)>, is_self_contained: bool) -> Outcome<Value> {
        let (mut bare, mut constants, mut others) = (Kinds::NONE, Vec::new(), Vec::new());
        let mut seen = HashSet::new();
        for (kinds, mut schema) in schemas {
            match schema.get_mut("const").map(Value::take) {
                Some(Value::Null) => bare = bare.or(Kinds::NULL),
                Some(value) => constants.extend(seen.insert(value.to_string()).then_some(value)),
                None if schema.as_object().is_some_and(|all| all.keys().all(|key| key == "type")) => {
                    bare = bare.or(kinds)
                }
                None => others.push(schema),
            }
        }
        constants.retain(|value| !bare.meets(if value.is_i64() { Kinds::NUMBER } else { Kinds::of(value) }));
        if let ([value], [other], true) = (constants.as_slice(), others.as_slice(), is_self_contained)
            && self.accepts(other, value)?
        {
            constants.clear();
        }
        match bare.keyword() {
            None => return Ok(json!({})),
            Some(types) => others.extend((bare != Kinds::NONE).then(|| json!({"type": types}))),
        }
        if !constants.is_empty() {
            let types = constants.iter().fold(Kinds::NONE, |kinds, value| kinds.or(Kinds::of(value))).keyword();
            others.push(json!({"type": types, "enum": constants}));
        }
        Ok(if others.len() > 1 { object("anyOf", others.into()) } else { others.pop().unwrap_or(Value::Bool(false)) })
    }
}

/// Moves the value, where `json!` would copy it.
pub fn object(key: &str, value: Value) -> Value {
    Value::Object(Keywords::from_iter([(key.to_owned(), value)]))
}

/// Draft-07 ignores the siblings of `$ref`, and a description may be put beside this.
fn reference(name: &str) -> Value {
    json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]})
}

/// Adds a keyword, under `allOf` if it is already there.
pub fn add(keywords: &mut Keywords, keyword: &str, argument: Value) {
    match keywords.get(keyword) {
        None => drop(keywords.insert(keyword.to_owned(), argument)),
        Some(present) if *present == argument => {}
        Some(_) => also(keywords, object(keyword, argument)),
    }
}

pub fn also(keywords: &mut Keywords, schema: Value) {
    if let Value::Array(parts) = keywords.entry("allOf").or_insert_with(|| json!([])) {
        parts.push(schema);
    }
}

/// CUE takes the default, or else the only alternative, and refuses if it is not concrete.
fn absent(arms: &[(&Form<'_>, Spot<'_>)]) -> Absent {
    // Constraints that were combined may conflict, and CUE would drop that alternative.
    let is_viable = |form: &Form<'_>| {
        !form.is_vague && (form.constant.is_some() || form.rules.len() + form.structs.len() + form.lists.len() <= 1)
    };
    if !arms.is_empty() && arms.iter().all(|(_, spot)| spot.facts.absent == Absent::Refused) {
        return Absent::Refused;
    }
    let wanted = if arms.iter().any(|(form, _)| form.mark == Mark::Default) { Mark::Default } else { Mark::Unmarked };
    let candidates: Vec<_> = arms.iter().filter(|(form, _)| form.mark == wanted || arms.len() == 1).collect();
    let Some(((first, spot), others)) = candidates.split_first() else { return Absent::Unknown };
    let is_sure = candidates.iter().all(|(form, spot)| is_viable(form) && spot.facts.absent != Absent::Unknown);
    let differs = |form: &Form<'_>| form.kinds != first.kinds || form.constant != first.constant;
    match &spot.facts.absent {
        Absent::Refused if others.is_empty() && !is_sure => Absent::Unknown,
        only if others.iter().all(|(_, other)| other.facts.absent == *only) && (is_sure || others.is_empty()) => {
            only.clone()
        }
        _ if is_sure && others.iter().any(|(form, _)| differs(form)) => Absent::Refused,
        _ => Absent::Unknown,
    }
}
