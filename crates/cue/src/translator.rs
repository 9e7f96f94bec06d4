//! The state of one translation, and its bounds.

use std::collections::BTreeSet;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use machinery::field::shorten;
use machinery::json_schema::JsonSchema;
use serde_json::{Map, Value};

use super::form::Seal;
use super::presence::{self, Presence, Tested};
use super::scope::Scope;
use super::spot::Conjunct;
use super::syntax::{File, Name};
use super::{Gap, PARAMETER, Translation};

/// For finding the presence tests, and again for translating. What is written is paid for too, so this bounds the schema.
pub const MAX_STEPS: u64 = 2_000_000;
const BYTES_PER_STEP: usize = 4;
const MAX_GAPS: usize = 20;
const MAX_GAP_PATH_BYTES: usize = 512;

pub type Outcome<T> = Result<T, Exhausted>;

pub struct Translator<'a> {
    pub file: &'a File,
    pub root: Scope<'a>,
    pub presence: &'a Presence<'a>,
    pub budget: Budget,
    /// From `parameter` to the spot at hand.
    pub frames: Vec<Frame<'a>>,
    /// The addresses of the expressions being expanded. To meet one again is a cycle.
    pub expanding: Vec<usize>,
    /// The schemas that contain themselves.
    pub definitions: Map<String, Value>,
    /// How many `$ref`s were written.
    pub references: usize,
    seals: usize,
    gaps: Vec<Gap>,
}

pub struct Frame<'a> {
    /// Its part of a gap's path.
    pub step: String,
    pub tested: Vec<&'a Tested<'a>>,
    /// Spots that agree in this have the same schema.
    pub identity: (Vec<usize>, BTreeSet<Vec<usize>>, bool),
    /// Its name in `definitions`, once a spot inside it refers to it.
    pub definition: Option<String>,
}

pub fn translate(file: &File) -> Outcome<Translation> {
    let mut for_presence = Budget::new(MAX_STEPS);
    let presence = presence::find(&file.body, &mut for_presence)?;
    let mut translator = Translator {
        file,
        root: Scope::root(&file.body),
        presence: &presence,
        budget: Budget::new(MAX_STEPS),
        frames: Vec::new(),
        expanding: Vec::new(),
        definitions: Map::new(),
        references: 0,
        seals: 0,
        gaps: Vec::new(),
    };
    let schema = translator.parameter()?;
    let steps = 2 * MAX_STEPS - for_presence.left() - translator.budget.left();
    Ok(Translation { schema, gaps: translator.gaps, steps })
}

impl<'a> Translator<'a> {
    fn parameter(&mut self) -> Outcome<Option<Value>> {
        let name = Name::identifier(PARAMETER);
        let fields = self.file.body.fields_named(&name);
        let is_vague = self.is_declared_elsewhere(&self.file.body, &name, true)?;
        if is_vague {
            self.gap(Some(PARAMETER), "a comprehension, a pattern or an embedded value may also declare it");
        } else if fields.is_empty() {
            return Ok(None);
        }
        let conjuncts: Vec<_> =
            fields.iter().map(|field| Conjunct::new(&field.value, self.root.clone(), &[])).collect();
        let mut schema = self.spot(PARAMETER.into(), vec![&self.presence.paths], &conjuncts, is_vague)?.schema;
        self.annotate(&mut schema, &fields)?;
        if let Some(keywords) = schema.as_object_mut() {
            // It would only repeat those of its fields.
            keywords.remove("default");
            let definitions = Some(std::mem::take(&mut self.definitions)).filter(|all| !all.is_empty());
            keywords.extend(definitions.map(|all| ("definitions".into(), all.into())));
        }
        Ok(Some(schema))
    }

    pub fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.budget.spend(steps as u64)
    }

    pub fn spend_on_text(&mut self, text: &str) -> Outcome<()> {
        self.spend(1 + text.len() / BYTES_PER_STEP)
    }

    pub fn copy(&mut self, value: &Value) -> Outcome<Value> {
        self.spend(1 + Extent::of(value).bytes / BYTES_PER_STEP)?;
        Ok(value.clone())
    }

    pub fn accepts(&mut self, schema: &Value, value: &Value) -> Outcome<bool> {
        Ok(JsonSchema::draft7(self.copy(schema)?).check(value, &[], &mut self.budget)?.is_empty())
    }

    pub fn new_seal(&mut self, is_deep: bool) -> Seal {
        self.seals += 1;
        Seal { id: self.seals, is_deep }
    }

    /// The depth of the spot at hand, which is 0 for `parameter`.
    pub fn level(&self) -> usize {
        self.frames.len().saturating_sub(1)
    }

    /// Notes a gap at the spot at hand, or one step below it.
    pub fn gap(&mut self, step: Option<&str>, why: &str) {
        if self.gaps.len() < MAX_GAPS {
            let mut path: String = self.frames.iter().map(|frame| frame.step.as_str()).chain(step).collect();
            path.truncate(path.floor_char_boundary(MAX_GAP_PATH_BYTES));
            if self.gaps.iter().all(|gap| gap.path != path) {
                self.gaps.push(Gap { path, why: why.to_owned() });
            }
        }
    }

    /// What the template tests under a field of the spot at hand, or with `None` under any field or item.
    pub fn tested_below(&mut self, name: Option<&'a str>) -> Outcome<Vec<&'a Tested<'a>>> {
        let here = self.frames.last().map_or(&[][..], |frame| &frame.tested);
        let below: Vec<_> = here.iter().flat_map(|tested| tested.below(name)).collect();
        self.spend(here.len() + below.len())?;
        Ok(below)
    }
}

/// A field's part of a gap's path.
pub fn field_step(name: &str) -> String {
    format!(".{}", shorten(name).escape_debug())
}
