//! The state of one translation, and its bounds.

use std::collections::BTreeSet;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use machinery::json_schema::JsonSchema;
use serde_json::{Map, Value};

use super::disjunct::CloseId;
use super::field_schema::Conjunct;
use super::path::{ParameterPath, ParameterStep};
use super::presence::{self, Presence, Tested};
use super::scope::Scope;
use crate::syntax::{File, Name};
use crate::{PARAMETER, Translation, UntranslatedField};

/// Finding the presence tests may take this many steps, and translating as many again. Output is paid for too, so this
/// limit bounds the schema's size.
pub const MAX_STEPS: u64 = 2_000_000;
const BYTES_PER_STEP: usize = 4;
const MAX_GAPS: usize = 20;

pub struct Translator<'a> {
    pub file: &'a File,
    pub root: Scope<'a>,
    pub presence: &'a Presence<'a>,
    pub budget: Budget,
    /// The fields from `parameter` down to the one being translated.
    pub frames: Vec<FieldFrame<'a>>,
    /// The addresses of the expressions being expanded. To meet one again is a cycle.
    pub expanding: Vec<usize>,
    /// The schemas that contain themselves.
    pub definitions: Map<String, Value>,
    /// How many `$ref`s were written.
    pub references: usize,
    pub records_order: bool,
    last_close_id: usize,
    gaps: Vec<UntranslatedField>,
    /// The paths of `gaps` as they display. A second gap that reads the same would tell the author nothing.
    shown_gap_paths: BTreeSet<String>,
}

pub struct FieldFrame<'a> {
    /// This field's part of a gap's path.
    pub step: ParameterStep,
    pub tested: Vec<&'a Tested<'a>>,
    /// Fields with the same identity have the same schema.
    pub identity: (Vec<usize>, BTreeSet<Vec<usize>>, bool),
    /// The schema's name in `definitions`, once a field inside it refers to it.
    pub definition: Option<String>,
}

pub fn translate(file: &File, records_order: bool) -> Result<Translation, Exhausted> {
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
        records_order,
        last_close_id: 0,
        gaps: Vec::new(),
        shown_gap_paths: BTreeSet::new(),
    };
    let schema = translator.parameter()?;
    let steps = 2 * MAX_STEPS - for_presence.left() - translator.budget.left();
    Ok(Translation { schema, gaps: translator.gaps, steps })
}

impl<'a> Translator<'a> {
    fn parameter(&mut self) -> Result<Option<Value>, Exhausted> {
        let name = Name::identifier(PARAMETER);
        let step = ParameterStep::field(PARAMETER);
        let fields = self.file.body.fields_named(&name);
        let has_unknown_conjunct = self.is_declared_elsewhere(&self.file.body, &name, true)?;
        if has_unknown_conjunct {
            self.note_gap(Some(&step), "a comprehension, a pattern or an embedded value may also declare it");
        } else if fields.is_empty() {
            return Ok(None);
        }
        let conjuncts: Vec<_> =
            fields.iter().map(|field| Conjunct::new(&field.value, self.root.clone(), &[])).collect();
        let mut schema = self.field_schema(step, vec![&self.presence.paths], &conjuncts, has_unknown_conjunct)?.schema;
        self.annotate(&mut schema, &fields)?;
        if let Some(keywords) = schema.as_object_mut() {
            // A default for `parameter` would only repeat the defaults of its fields.
            keywords.remove("default");
            if !self.definitions.is_empty() {
                keywords.insert("definitions".into(), std::mem::take(&mut self.definitions).into());
            }
        }
        Ok(Some(schema))
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.budget.spend(steps as u64)
    }

    pub fn spend_on_text(&mut self, text: &str) -> Result<(), Exhausted> {
        self.spend(1 + text.len() / BYTES_PER_STEP)
    }

    pub fn copy(&mut self, value: &Value) -> Result<Value, Exhausted> {
        self.spend(1 + Extent::of(value).bytes / BYTES_PER_STEP)?;
        Ok(value.clone())
    }

    pub fn accepts(&mut self, schema: &Value, value: &Value) -> Result<bool, Exhausted> {
        Ok(JsonSchema::draft7(self.copy(schema)?).check(value, &[], &mut self.budget)?.is_empty())
    }

    pub fn new_close_id(&mut self, is_deep: bool) -> CloseId {
        self.last_close_id += 1;
        CloseId { id: self.last_close_id, is_deep }
    }

    /// Returns the depth of the current field, which is 0 for `parameter`.
    pub fn level(&self) -> usize {
        self.frames.len().saturating_sub(1)
    }

    /// Notes a gap at the current field, or one step below it.
    pub fn note_gap(&mut self, step: Option<&ParameterStep>, why: &str) {
        if self.gaps.len() < MAX_GAPS {
            let path = ParameterPath::new(self.frames.iter().map(|frame| &frame.step).chain(step));
            if self.shown_gap_paths.insert(path.to_string()) {
                self.gaps.push(UntranslatedField { path, why: why.to_owned() });
            }
        }
    }

    /// Returns what the template tests under a child of the current field, or with `None` under any field or item.
    pub fn tested_below(&mut self, name: Option<&'a str>) -> Result<Vec<&'a Tested<'a>>, Exhausted> {
        let here = self.frames.last().map_or(&[][..], |frame| &frame.tested);
        let below: Vec<_> = here.iter().flat_map(|tested| tested.below(name)).collect();
        self.spend(here.len() + below.len())?;
        Ok(below)
    }
}
