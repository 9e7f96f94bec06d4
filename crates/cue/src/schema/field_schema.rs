//! The schema of one place in the properties, from all the expressions that apply there.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use machinery::budget::Exhausted;
use serde_json::{Map, Value, json};

use super::disjunct::{CloseId, DefaultMark, Disjunct};
use super::guard::Assumption;
use super::path::ParameterStep;
use super::presence::Tested;
use super::scope::Scope;
use super::translator::{FieldFrame, Translator};
use crate::IMMUTABLE;
use crate::kinds::Kinds;
use crate::syntax::{Expr, Field, address};

/// Fields and items may nest this deeply.
const MAX_LEVELS: usize = 32;
/// These steps pay mostly for the memory of a field's schema.
const STEPS_PER_FIELD: usize = 128;
const STEPS_PER_DISJUNCT: usize = 32;

pub type Keywords = Map<String, Value>;

#[derive(Clone)]
pub struct Conjunct<'a> {
    value: &'a Expr,
    scope: Scope<'a>,
    close_ids: Vec<CloseId>,
}

impl<'a> Conjunct<'a> {
    /// `close_ids` are those of the struct or the list that holds the value.
    pub fn new(value: &'a Expr, scope: Scope<'a>, close_ids: &[CloseId]) -> Self {
        Conjunct { value, scope, close_ids: close_ids.iter().copied().filter(|close_id| close_id.is_deep).collect() }
    }
}

/// What becomes of a field that the properties leave out.
#[derive(Clone, Default, PartialEq)]
pub enum WhenAbsent {
    /// CUE refuses the properties.
    Refused,
    /// The field is optional, and stays absent.
    Omitted,
    Value(Value),
    /// The field may get a value that the translator cannot tell.
    #[default]
    Unknown,
}

#[derive(Default)]
pub struct Defaults<'a> {
    pub when_absent: WhenAbsent,
    pub fields: BTreeMap<&'a str, Defaults<'a>>,
}

/// A schema that applies under guards, which may test the fields of an enclosing object.
pub struct Guarded {
    pub assumptions: Vec<Assumption>,
    pub schema: Value,
}

#[derive(Default)]
pub struct FieldSchema<'a> {
    pub schema: Value,
    pub defaults: Defaults<'a>,
    /// The guarded schemas that are passed up to the objects whose fields their guards test.
    pub guarded: Vec<Guarded>,
}

impl FieldSchema<'_> {
    pub fn of(schema: Value) -> Self {
        FieldSchema { schema, ..FieldSchema::default() }
    }
}

impl<'a> Translator<'a> {
    pub fn field_schema(
        &mut self,
        step: ParameterStep,
        tested: Vec<&'a Tested<'a>>,
        conjuncts: &[Conjunct<'a>],
        has_unknown_conjunct: bool,
    ) -> Result<FieldSchema<'a>, Exhausted> {
        self.spend(STEPS_PER_FIELD + conjuncts.iter().map(|conjunct| 1 + conjunct.close_ids.len()).sum::<usize>())?;
        let mut by_close_id = BTreeMap::<_, Vec<_>>::new();
        for (index, conjunct) in conjuncts.iter().enumerate() {
            conjunct.close_ids.iter().for_each(|close_id| by_close_id.entry(close_id.id).or_default().push(index));
        }
        let nodes = conjuncts.iter().map(|conjunct| address(conjunct.value));
        let nodes = nodes.chain(tested.iter().map(|tested| address(*tested))).collect();
        let identity = (nodes, by_close_id.into_values().collect::<BTreeSet<_>>(), has_unknown_conjunct);
        if let Some(outer) = self.frames.iter_mut().find(|frame| frame.identity == identity) {
            self.references += 1;
            let name = outer.definition.get_or_insert_with(|| self.references.to_string());
            return Ok(FieldSchema::of(reference(name)));
        }
        if self.frames.len() >= MAX_LEVELS {
            self.note_gap(Some(&step), "it is nested too deeply");
            return Ok(FieldSchema::of(json!({})));
        }
        self.frames.push(FieldFrame { step, tested, identity, definition: None });
        let mut disjuncts = vec![Disjunct { has_unknown_conjunct, ..Disjunct::of(Kinds::JSON) }];
        for conjunct in conjuncts {
            let mut more = self.expand(conjunct.value, &conjunct.scope)?;
            self.spend(more.iter().map(Disjunct::size).sum::<usize>() * conjunct.close_ids.len() / 4)?;
            more.iter_mut().for_each(|disjunct| disjunct.close(&conjunct.close_ids));
            disjuncts = self.unify(disjuncts, &more)?;
        }
        let mut translated = self.alternatives(disjuncts)?;
        if let Some(name) = self.frames.pop().and_then(|frame| frame.definition) {
            let schema = std::mem::replace(&mut translated.schema, reference(&name));
            self.definitions.insert(name, schema);
        }
        Ok(translated)
    }

    /// Adds what the comments of a field's declarations say.
    pub fn annotate(&mut self, schema: &mut Value, fields: &[&Field]) -> Result<(), Exhausted> {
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

    /// Returns a disjunct's type and rules as keywords.
    pub fn keywords(&mut self, disjunct: &Disjunct<'a>) -> Result<Keywords, Exhausted> {
        let mut keywords = Keywords::from_iter(disjunct.kinds.keyword().map(|kinds| ("type".into(), kinds)));
        for (keyword, argument) in &disjunct.rules {
            self.spend(STEPS_PER_DISJUNCT)?;
            add(&mut keywords, keyword, self.copy(argument)?);
        }
        Ok(keywords)
    }

    /// Translates one disjunct. Returns `None` if it is a constant that breaks its own rules.
    fn disjunct_schema(&mut self, disjunct: &Disjunct<'a>) -> Result<Option<FieldSchema<'a>>, Exhausted> {
        self.spend(STEPS_PER_DISJUNCT)?;
        let keywords = self.keywords(disjunct)?;
        let mut translated = match &disjunct.constant {
            Some(value) if !disjunct.rules.is_empty() && !self.accepts(&keywords.clone().into(), value)? => {
                return Ok(None);
            }
            Some(value) => {
                let defaults = Defaults { when_absent: WhenAbsent::Value(self.copy(value)?), ..Defaults::default() };
                FieldSchema { defaults, ..FieldSchema::of(json!({"const": **value})) }
            }
            None if disjunct.kinds == Kinds::STRUCT && !disjunct.structs.is_empty() => {
                self.object(disjunct, keywords)?
            }
            None if disjunct.kinds == Kinds::LIST && !disjunct.lists.is_empty() => self.list(disjunct, keywords)?,
            None => {
                // A validator of lists or structs may be content with an empty one.
                let is_container = disjunct.kinds == Kinds::LIST || disjunct.kinds == Kinds::STRUCT;
                let when_absent = if is_container || !disjunct.structs.is_empty() {
                    WhenAbsent::Unknown
                } else {
                    WhenAbsent::Refused
                };
                FieldSchema {
                    defaults: Defaults { when_absent, ..Defaults::default() },
                    ..FieldSchema::of(keywords.into())
                }
            }
        };
        if disjunct.has_unknown_conjunct {
            translated.defaults = Defaults::default();
        }
        if let Some(why) = &disjunct.gap {
            self.note_gap(None, why);
        }
        Ok(Some(translated))
    }

    fn alternatives(&mut self, disjuncts: Vec<Disjunct<'a>>) -> Result<FieldSchema<'a>, Exhausted> {
        let mut arms = Vec::new();
        let references = self.references;
        for disjunct in &disjuncts {
            arms.extend(self.disjunct_schema(disjunct)?.map(|translated| (disjunct, translated)));
        }
        let when_absent = when_absent(&arms);
        let has_default = arms.iter().any(|(disjunct, _)| disjunct.mark == DefaultMark::Default);
        let has_contents =
            |translated: &FieldSchema<'_>| translated.schema.get("const").is_none_or(|value| *value != json!([]));
        let containers = arms
            .iter()
            .filter(|(disjunct, translated)| disjunct.kinds.overlaps(Kinds::CONTAINER) && has_contents(translated));
        let containers = containers.count();
        let is_alone = arms.len() == 1;
        let mut translated = FieldSchema::default();
        let mut schemas = Vec::new();
        for (disjunct, arm) in arms {
            // A guarded schema is about the contents of one disjunct. With several containers, it would apply to all.
            if containers == 1 {
                translated.guarded.extend(arm.guarded);
            } else if !arm.guarded.is_empty() {
                self.note_gap(None, "one of its alternatives has a guard on a field outside it");
            }
            if is_alone {
                translated.defaults.fields.extend(arm.defaults.fields);
            }
            schemas.push((disjunct.kinds, arm.schema));
        }
        translated.schema = self.any_of(schemas, self.references == references)?;
        if let (WhenAbsent::Value(default), Some(keywords), true) =
            (&when_absent, translated.schema.as_object_mut(), has_default)
        {
            keywords.insert("default".into(), self.copy(default)?);
        }
        translated.defaults.when_absent = when_absent;
        Ok(translated)
    }

    /// Gathers constants into an `enum` and bare types into one `type`, which give better messages.
    fn any_of(&mut self, schemas: Vec<(Kinds, Value)>, is_self_contained: bool) -> Result<Value, Exhausted> {
        let mut bare = Kinds::NONE;
        let mut constants = Vec::new();
        let mut others = Vec::new();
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
        constants.retain(|value| !bare.overlaps(if value.is_i64() { Kinds::NUMBER } else { Kinds::of(value) }));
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

/// Makes an object with one field. It moves the value, where `json!` would copy it.
pub fn object(key: &str, value: Value) -> Value {
    Value::Object(Keywords::from_iter([(key.to_owned(), value)]))
}

/// The reference is wrapped in `allOf`, because draft-07 ignores a description beside `$ref`.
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

/// Decides what becomes of an absent field. CUE takes the default, or else the only alternative, and refuses if it is
/// not concrete.
fn when_absent(arms: &[(&Disjunct<'_>, FieldSchema<'_>)]) -> WhenAbsent {
    // Constraints that were combined may conflict, and CUE would drop that alternative.
    let is_viable = |disjunct: &Disjunct<'_>| {
        !disjunct.has_unknown_conjunct
            && (disjunct.constant.is_some()
                || disjunct.rules.len() + disjunct.structs.len() + disjunct.lists.len() <= 1)
    };
    if !arms.is_empty() && arms.iter().all(|(_, translated)| translated.defaults.when_absent == WhenAbsent::Refused) {
        return WhenAbsent::Refused;
    }
    let wanted = if arms.iter().any(|(disjunct, _)| disjunct.mark == DefaultMark::Default) {
        DefaultMark::Default
    } else {
        DefaultMark::Unmarked
    };
    let candidates: Vec<_> = arms.iter().filter(|(disjunct, _)| disjunct.mark == wanted || arms.len() == 1).collect();
    let Some(((first, translated), others)) = candidates.split_first() else { return WhenAbsent::Unknown };
    let is_sure = candidates
        .iter()
        .all(|(disjunct, translated)| is_viable(disjunct) && translated.defaults.when_absent != WhenAbsent::Unknown);
    let differs = |disjunct: &Disjunct<'_>| disjunct.kinds != first.kinds || disjunct.constant != first.constant;
    match &translated.defaults.when_absent {
        WhenAbsent::Refused if others.is_empty() && !is_sure => WhenAbsent::Unknown,
        only if others.iter().all(|(_, other)| other.defaults.when_absent == *only)
            && (is_sure || others.is_empty()) =>
        {
            only.clone()
        }
        _ if is_sure && others.iter().any(|(disjunct, _)| differs(disjunct)) => WhenAbsent::Refused,
        _ => WhenAbsent::Unknown,
    }
}
