//! Reads a JSON Schema, draft-07 or Kubernetes' dialect, into a [`Summary`] with its references inlined.

use std::collections::HashSet;

use machinery::json_schema::{Types, WHEN};
use serde_json::{Map, Number, Value};

use super::MAX_SCHEMA_BYTES;
use super::summary::{MAX_CHOICES, NumberRules, ObjectRules, StringRules, Summary, published_type};
use super::text::{is_field_name, is_plain, printable};

/// Schemas may nest this deeply, through any keyword. The limit bounds the stack.
const MAX_NESTING: usize = 80;
/// Merging alternatives takes time in proportion to their number times their fields.
const MAX_ALTERNATIVES: usize = MAX_CHOICES;
const MAX_DESCRIPTION_BYTES: usize = 4 << 10;
/// A default, a pattern or a value of an enum is not shown if it is longer than this.
const MAX_VALUE_BYTES: usize = 512;
/// Each schema that is read counts for this many bytes besides its text, which also bounds the work.
const NODE_BYTES: usize = 64;
/// Go holds a bound as a float, and writes one outside this range in forms that not all parsers read.
const BOUND_SIZES: std::ops::RangeInclusive<f64> = 1e-6..=9e15;

/// Returns the summary down to `depth` levels of fields, with its size, or `None` if that is too large.
pub fn summarize<'a>(
    root: &'a Value,
    follow: &dyn Fn(&str) -> Option<&'a Value>,
    depth: usize,
) -> Option<(Summary, usize)> {
    let mut summarizer = Summarizer { follow, open: Vec::new(), bytes: 0 };
    let summary = summarizer.schema(root, depth)?;
    Some((summary, summarizer.bytes))
}

/// Reads a schema into a summary. Each method returns `None` once the size limit is passed.
struct Summarizer<'a, 'f> {
    follow: &'f dyn Fn(&str) -> Option<&'a Value>,
    /// The schemas being read, outermost first. To meet one of them again is a cycle.
    open: Vec<&'a Value>,
    bytes: usize,
}

type Keywords = Map<String, Value>;

fn list<'a>(keywords: &'a Keywords, name: &str) -> &'a [Value] {
    keywords.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn text<'a>(keywords: &'a Keywords, name: &str) -> Option<&'a str> {
    keywords.get(name).and_then(Value::as_str)
}

fn entries<'a>(keywords: &'a Keywords, name: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    keywords.get(name).and_then(Value::as_object).into_iter().flatten()
}

fn is_on(keywords: &Keywords, name: &str) -> bool {
    keywords.get(name) == Some(&Value::Bool(true))
}

/// Returns the length of `value` as JSON, unless it is too long to show. It stops early on a long one.
fn short_length(value: &Value) -> Option<usize> {
    let mut buffer = [0; MAX_VALUE_BYTES];
    let mut room = buffer.as_mut_slice();
    serde_json::to_writer(&mut room, value).ok()?;
    Some(MAX_VALUE_BYTES - room.len())
}

impl<'a> Summarizer<'a, '_> {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.bytes += bytes;
        (self.bytes <= MAX_SCHEMA_BYTES).then_some(())
    }

    fn schema(&mut self, schema: &'a Value, depth: usize) -> Option<Summary> {
        self.spend(NODE_BYTES)?;
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(false) => return Some(Summary::of_types(Types::NONE)),
            _ => return Some(Summary::default()),
        };
        if self.open.iter().any(|open| std::ptr::eq(*open, schema)) {
            return Some(Summary::omitted("It repeats a structure that it is part of."));
        }
        if self.open.len() >= MAX_NESTING {
            return Some(Summary::omitted("It is nested too deeply to show here."));
        }
        self.open.push(schema);
        let summary = self.keywords(keywords, depth);
        self.open.pop();
        summary
    }

    fn keywords(&mut self, keywords: &'a Keywords, depth: usize) -> Option<Summary> {
        let mut summary = self.annotations(keywords)?;
        // In draft-07 the other keywords beside a reference do not apply.
        if let Some(reference) = text(keywords, "$ref") {
            self.spend(reference.len())?;
            return Some(summary.intersect(match (self.follow)(reference) {
                Some(target) => self.schema(target, depth)?,
                None => Summary::omitted("It refers to a schema that cannot be shown here."),
            }));
        }
        self.scalars(keywords, &mut summary)?;
        self.contents(keywords, depth, &mut summary)?;
        for part in list(keywords, "allOf") {
            summary = summary.intersect(self.schema(part, depth)?);
        }
        let branches = match keywords.contains_key("if") {
            true => ["then", "else"].map(|name| keywords.get(name).unwrap_or(&Value::Bool(true))).to_vec(),
            false => Vec::new(),
        };
        summary = summary.intersect(self.any_of(list(keywords, "anyOf"), depth)?.unwrap_or_default());
        summary = summary.intersect(self.any_of(list(keywords, "oneOf"), depth)?.unwrap_or_default());
        let mut guarded = self.any_of(branches, depth)?.unwrap_or_default();
        self.note_guard(keywords, &mut guarded)?;
        Some(summary.intersect(guarded))
    }

    /// Notes on each field under an `if` when the field applies, if the schema has that condition in words.
    fn note_guard(&mut self, keywords: &Keywords, guarded: &mut Summary) -> Option<()> {
        let then = keywords.get("then").and_then(Value::as_object);
        let Some((when, then)) = text(keywords, WHEN).zip(then) else { return Some(()) };
        let when = printable(when, MAX_VALUE_BYTES);
        let required: HashSet<_> = list(then, "required").iter().filter_map(Value::as_str).collect();
        for (name, field) in guarded.object.properties.iter_mut().filter(|(_, field)| field.types != Types::NONE) {
            self.spend(when.len() + NODE_BYTES)?;
            let verb = if required.contains(name.as_str()) { "Required" } else { "Used" };
            field.conditions.push(format!("{verb} when {when}"));
        }
        Some(())
    }

    /// Returns `Some(None)` if there are no alternatives.
    fn any_of(&mut self, schemas: impl IntoIterator<Item = &'a Value>, depth: usize) -> Option<Option<Summary>> {
        let schemas: Vec<&Value> = schemas.into_iter().take(MAX_ALTERNATIVES + 1).collect();
        if schemas.len() > MAX_ALTERNATIVES {
            self.spend(schemas.len())?;
            return Some(Some(Summary::omitted("It has too many alternatives to show here.")));
        }
        let alternatives = schemas.into_iter().map(|schema| self.schema(schema, depth));
        alternatives.collect::<Option<_>>().map(Summary::any_of)
    }

    fn annotations(&mut self, keywords: &Keywords) -> Option<Summary> {
        let description = text(keywords, "description").or_else(|| text(keywords, "title")).unwrap_or_default();
        let description = printable(description, MAX_DESCRIPTION_BYTES);
        let default = keywords.get("default").and_then(|value| Some((value, short_length(value)?)));
        self.spend(description.len() + default.as_ref().map_or(0, |(_, length)| 2 * length))?;
        Some(Summary { description, default: default.map(|(value, _)| value.clone()), ..Summary::default() })
    }

    fn scalars(&mut self, keywords: &Keywords, summary: &mut Summary) -> Option<()> {
        let format = text(keywords, "format");
        // A chart's schema gives a likely type for the values that it does not restrict.
        summary.types = match keywords.get("type").or(keywords.get("x-oam-type")) {
            _ if is_on(keywords, "x-kubernetes-int-or-string") || format == Some("int-or-string") => {
                Types::INTEGER.or(Types::STRING)
            }
            Some(name @ Value::String(_)) => Types::named(name),
            Some(Value::Array(names)) => {
                self.spend(names.len())?;
                names.iter().filter(|name| name.is_string()).map(Types::named).fold(Types::NONE, Types::or)
            }
            _ => Types::ALL,
        };
        let choices = keywords.get("const").map_or(list(keywords, "enum"), std::slice::from_ref);
        if !choices.is_empty() {
            self.spend(choices.len())?;
            summary.types = summary.types.and(choices.iter().map(published_type).fold(Types::NONE, Types::or));
            let length: Option<usize> = choices.iter().take(MAX_CHOICES).map(short_length).sum();
            self.spend(length.unwrap_or(MAX_VALUE_BYTES))?;
            summary.choices = (length.is_some() && choices.len() <= MAX_CHOICES).then(|| choices.to_vec());
        }

        let bound = |name: &str| -> Option<Number> {
            let number = keywords.get(name)?.as_number()?;
            number.as_f64().filter(|size| *size == 0.0 || BOUND_SIZES.contains(&size.abs())).map(|_| number.clone())
        };
        summary.number =
            NumberRules { minimum: bound("minimum"), maximum: bound("maximum"), is_int32: format == Some("int32") };
        let length = |name: &str| usize::try_from(i32::try_from(keywords.get(name)?.as_u64()?).ok()?).ok();
        let pattern = text(keywords, "pattern").filter(|pattern| is_plain(pattern, MAX_VALUE_BYTES));
        summary.string = StringRules {
            min_length: length("minLength"),
            max_length: length("maxLength"),
            pattern: pattern.map(str::to_owned),
            is_date_time: format == Some("date-time"),
        };
        self.spend(pattern.map_or(0, str::len))
    }

    fn contents(&mut self, keywords: &'a Keywords, depth: usize, summary: &mut Summary) -> Option<()> {
        let items: Vec<&Value> = match keywords.get("items") {
            Some(Value::Array(tuple)) => {
                tuple.iter().take(MAX_ALTERNATIVES + 1).chain(keywords.get("additionalItems")).collect()
            }
            items => items.into_iter().collect(),
        };
        let others = keywords.get("additionalProperties").filter(|schema| **schema != Value::Bool(false));
        let mut others = entries(keywords, "patternProperties").map(|(_, schema)| schema).chain(others).peekable();
        let mut properties = entries(keywords, "properties").peekable();
        let Some(depth) = depth.checked_sub(1) else {
            if !items.is_empty() || others.peek().is_some() || properties.peek().is_some() {
                summary.omission = Some("Its contents are too large or too deep to show here.");
            }
            return Some(());
        };
        summary.items = self.any_of(items, depth)?.map(Box::new);
        let mut object = ObjectRules { others: self.any_of(others, depth)?.map(Box::new), ..ObjectRules::default() };
        let mut is_open = is_on(keywords, "x-kubernetes-preserve-unknown-fields");
        for (name, schema) in properties {
            if is_field_name(name) {
                self.spend(name.len())?;
                object.properties.insert(name.clone(), self.schema(schema, depth)?);
            } else {
                self.spend(NODE_BYTES)?;
                summary.omission = Some("It has fields whose names cannot be shown here.");
                is_open = true;
            }
        }
        for name in list(keywords, "required") {
            let name = name.as_str().filter(|name| is_field_name(name));
            self.spend(name.map_or(NODE_BYTES, str::len))?;
            object.required.extend(name.map(str::to_owned));
        }
        if is_open {
            object.others = Some(Box::default());
        }
        summary.object = object;
        Some(())
    }
}
