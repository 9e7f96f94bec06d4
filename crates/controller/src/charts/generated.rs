//! Keeps the passwords and certificates that a chart generates, which would otherwise change with each release.
//!
//! A chart is rendered twice with the same values, and the strings that differ are the generated ones. Each gets the
//! value that it had before.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::json::kind_of;
use oam::render::Reference;
use serde_json::Value;

use super::manifest::is_secret;

/// A shorter value could occur in another string by chance.
const MIN_REPLACED_BYTES: usize = 6;
const MAX_STRINGS: usize = 500;
/// Replacing passwords may search this many bytes in all, and add this many.
const MAX_SEARCHED_BYTES: usize = 256 << 20;
const MAX_ADDED_BYTES: usize = 8 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "the chart generates more than {MAX_STRINGS} strings, or uses its generated strings too often, for them to be kept"
)]
pub struct TooMuchGenerated;

/// The objects as they were before, by their [identity](Reference::identity).
pub type Earlier = HashMap<[String; 3], Value>;

#[derive(Debug, Default, PartialEq)]
pub struct Kept {
    /// The names of the Secrets that have a generated value.
    pub secrets: BTreeSet<String>,
    /// The objects that have a generated string, other than a checksum.
    pub objects: BTreeSet<Reference>,
    /// A sentence for each string that keeps its value although the chart has changed more than its generated part.
    pub notes: Vec<String>,
    /// The strings that keep a salted hash. Nothing tells whether the password behind one has changed.
    pub hashes: Vec<String>,
}

/// One step into an object. A list item that has a name is found by that, since its position may have changed.
#[derive(Clone)]
enum Step {
    Field(Arc<str>),
    Item { index: usize, name: Option<Arc<str>> },
}

/// A string that differs between the two renderings. Its texts are decoded if it is a Secret's.
struct Generated {
    object: usize,
    path: Vec<Step>,
    is_secret_data: bool,
    /// Whether the texts were decoded from base64, and the result has to be encoded again.
    is_decoded: bool,
    first: String,
    second: String,
    earlier: Option<String>,
}

fn name_of(item: &Value) -> Option<&str> {
    item.get("name")?.as_str()
}

/// Finds the strings that differ, up to one more than [`MAX_STRINGS`].
fn differences(first: &Value, second: &Value, path: &mut Vec<Step>, found: &mut Vec<(Vec<Step>, String, String)>) {
    let mut descend = |step, first, second| {
        path.push(step);
        differences(first, second, path, found);
        path.pop();
    };
    match (first, second) {
        (Value::Object(fields), Value::Object(others)) => {
            for (name, (field, other)) in
                fields.iter().filter_map(|(name, field)| Some((name, (field, others.get(name)?))))
            {
                descend(Step::Field(name.as_str().into()), field, other);
            }
        }
        (Value::Array(items), Value::Array(others)) => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                descend(Step::Item { index, name: name_of(item).map(Arc::from) }, item, other);
            }
        }
        (Value::String(text), Value::String(other)) if text != other && found.len() <= MAX_STRINGS => {
            found.push((path.clone(), text.clone(), other.clone()))
        }
        _ => {}
    }
}

fn find<'a>(object: &'a Value, path: &[Step]) -> Option<&'a str> {
    let found = path.iter().try_fold(object, |value, step| match step {
        Step::Field(name) => value.get(&**name),
        Step::Item { name: Some(name), .. } => value.as_array()?.iter().find(|item| name_of(item) == Some(name)),
        Step::Item { index, name: None } => value.get(index),
    });
    found?.as_str()
}

fn set(object: &mut Value, path: &[Step], text: String) {
    let place = path.iter().try_fold(object, |value, step| match step {
        Step::Field(name) => value.get_mut(&**name),
        Step::Item { index, .. } => value.get_mut(index),
    });
    if let Some(place) = place {
        *place = text.into();
    }
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}

fn words(text: &str) -> HashSet<&str> {
    let is_separator = |letter: char| letter.is_whitespace() || "=:@,;\"'".contains(letter);
    text.split(is_separator).filter(|word| !word.is_empty()).collect()
}

impl Generated {
    fn has_field(&self, name: &str) -> bool {
        self.path.iter().any(|step| matches!(step, Step::Field(field) if **field == *name))
    }

    /// Whether this is an annotation of a pod template. Charts put a checksum of their Secrets there.
    fn restarts_pods(&self) -> bool {
        self.has_field("template") && self.has_field("annotations")
    }

    /// Whether the whole string is generated, and not only a part of it.
    fn is_whole(&self) -> bool {
        self.first.starts_with("-----BEGIN") || words(&self.first).is_disjoint(&words(&self.second))
    }

    fn field_name(&self) -> &str {
        let last = self.path.iter().rev().find_map(|step| match step {
            Step::Field(name) => Some(&**name),
            Step::Item { .. } => None,
        });
        last.unwrap_or_default()
    }
}

fn generated_strings(first: &[Value], second: &[Value], earlier: &Earlier) -> Result<Vec<Generated>, TooMuchGenerated> {
    let mut all = Vec::new();
    let by_name: HashMap<Reference, &Value> = second.iter().map(|object| (Reference::to(object), object)).collect();
    for (index, object) in first.iter().enumerate() {
        let reference = Reference::to(object);
        // An object whose name is generated is a new one in each release, and is compared by its position.
        let in_place = second.get(index).filter(|other| Reference::to(other) == reference);
        let Some(other) = in_place.or(by_name.get(&reference).copied()).or(second.get(index)) else { continue };
        let before = earlier.get(&reference.identity());
        let mut found = Vec::new();
        differences(object, other, &mut Vec::new(), &mut found);
        if all.len() + found.len() > MAX_STRINGS {
            return Err(TooMuchGenerated);
        }
        for (path, first, second) in found {
            let is_secret_data =
                is_secret(object) && matches!(path.first(), Some(Step::Field(name)) if &**name == "data");
            let earlier = before.and_then(|before| find(before, &path)).map(str::to_owned);
            let mut string =
                Generated { object: index, path, is_secret_data, is_decoded: false, first, second, earlier };
            let earlier_decoded = string.earlier.as_deref().map(decoded);
            if let (true, Some(first), Some(second), None | Some(Some(_))) =
                (is_secret_data, decoded(&string.first), decoded(&string.second), &earlier_decoded)
            {
                string = Generated { is_decoded: true, first, second, earlier: earlier_decoded.flatten(), ..string };
            }
            all.push(string);
        }
    }
    Ok(all)
}

/// Returns each new password with the one to keep, so that it can also be replaced inside other strings.
fn replacements(strings: &[Generated]) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for string in strings.iter().filter(|string| string.is_secret_data && string.is_whole()) {
        let Some(earlier) = &string.earlier else { continue };
        for new in [&string.first, &string.second].into_iter().filter(|new| new.len() >= MIN_REPLACED_BYTES) {
            pairs.push((new.clone(), earlier.clone()));
            pairs.push((STANDARD.encode(new), STANDARD.encode(earlier)));
        }
    }
    pairs
}

/// Replaces new passwords with the kept ones, within a bound on the work and on the growth of the strings.
struct Replacer {
    pairs: Vec<(String, String)>,
    searched_bytes: usize,
    added_bytes: usize,
}

impl Replacer {
    fn replace(&mut self, text: &str) -> Result<String, TooMuchGenerated> {
        let mut text = text.to_owned();
        for (new, kept) in &self.pairs {
            let count = text.matches(new.as_str()).count();
            self.searched_bytes += text.len() + new.len();
            self.added_bytes += count.saturating_mul(kept.len().saturating_sub(new.len()));
            if self.searched_bytes > MAX_SEARCHED_BYTES || self.added_bytes > MAX_ADDED_BYTES {
                return Err(TooMuchGenerated);
            }
            if count > 0 {
                text = text.replace(new, kept);
            }
        }
        Ok(text)
    }
}

/// Gives the generated strings of `objects` their earlier values. `again` is a second rendering of the same values.
pub fn keep(objects: &mut [Value], again: &[Value], earlier: &Earlier) -> Result<Kept, TooMuchGenerated> {
    let strings = generated_strings(objects, again, earlier)?;
    let mut replacer = Replacer { pairs: replacements(&strings), searched_bytes: 0, added_bytes: 0 };
    let mut kept = Kept::default();
    let (checksums, others): (Vec<_>, Vec<_>) = strings.into_iter().partition(Generated::restarts_pods);
    for string in others {
        let Some(object) = objects.get_mut(string.object) else { continue };
        let reference = Reference::to(object);
        let (first, second) = (replacer.replace(&string.first)?, replacer.replace(&string.second)?);
        let text = match &string.earlier {
            Some(earlier) if first != second => {
                let fixed: HashSet<&str> = words(&first).intersection(&words(&second)).copied().collect();
                let subject = format!("{} of the {reference}", machinery::field::shorten(string.field_name()));
                if !string.is_whole() && !fixed.is_subset(&words(earlier)) {
                    kept.notes.push(format!("{subject} is not changed, because a part of it is generated"));
                } else if ["$2a$", "$2b$", "$2y$"].iter().any(|bcrypt| earlier.contains(bcrypt)) {
                    kept.hashes.push(subject);
                }
                earlier.clone()
            }
            _ => first,
        };
        set(object, &string.path, if string.is_decoded { STANDARD.encode(text) } else { text });
        kept.objects.insert(Reference::to(object));
        if string.is_secret_data {
            kept.secrets.insert(reference.name);
        }
    }
    // An annotation that has a password in it is no checksum.
    for string in &checksums {
        if replacer.replace(&string.first)? != string.first {
            kept.objects.extend(objects.get(string.object).map(Reference::to));
        }
    }
    if has_same_data(objects, earlier) {
        for Generated { object, path, earlier, .. } in checksums {
            if let Some((object, earlier)) = objects.get_mut(object).zip(earlier) {
                set(object, &path, earlier);
            }
        }
    }
    Ok(kept)
}

/// Whether every Secret and ConfigMap holds what it held before, so that no pod has to be restarted for one.
fn has_same_data(objects: &[Value], earlier: &Earlier) -> bool {
    objects.iter().filter(|object| ["Secret", "ConfigMap"].contains(&kind_of(object))).all(|object| {
        earlier.get(&Reference::to(object).identity()).is_some_and(|before| before.get("data") == object.get("data"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Renders a chart whose random values are made of `random`. `env` names the variables before the password's.
    fn chart(random: &str, host: &str, env: &[&str]) -> Vec<Value> {
        let password = format!("password{random}");
        let data = [
            ("password", password.clone()),
            ("url", format!("db://app:{password}@{host}")),
            ("settings", format!("host={host}\nsalt=salt{random}")),
        ];
        let data = Value::from_iter(data.map(|(key, text)| (key, STANDARD.encode(text))));
        let mut env = Vec::from_iter(env.iter().map(|name| json!({"name": name, "value": "plain"})));
        env.push(json!({"name": "TOKEN", "value": format!("token{random}")}));
        let template = json!({"metadata": {"annotations": {"checksum": random}}, "spec": {"env": env}});
        vec![
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": data}),
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "db"}, "spec": {"template": template}}),
        ]
    }

    fn upgraded(host: &str, env: &[&str]) -> (Vec<Value>, Kept) {
        let earlier =
            chart("Old", "a", &[]).into_iter().map(|object| (Reference::to(&object).identity(), object)).collect();
        let mut objects = chart("One", host, env);
        let kept = keep(&mut objects, &chart("Two", host, env), &earlier).unwrap();
        (objects, kept)
    }

    #[test]
    fn the_same_values_give_the_same_objects() {
        let (objects, kept) = upgraded("a", &[]);
        assert_eq!(objects, chart("Old", "a", &[]));
        let objects = objects.iter().map(Reference::to).collect();
        assert_eq!(kept, Kept { secrets: ["db".to_owned()].into(), objects, ..Kept::default() });
    }

    #[test]
    fn a_change_reaches_a_string_around_a_password_or_is_reported() {
        let (objects, kept) = upgraded("b", &["NEW"]);
        let data = |key: &str| decoded(objects[0]["data"][key].as_str().unwrap()).unwrap();
        assert_eq!([data("password"), data("url")], ["passwordOld", "db://app:passwordOld@b"]);
        assert_eq!(data("settings"), "host=a\nsalt=saltOld");
        assert!(matches!(&kept.notes[..], [note] if note.starts_with("settings of the Secret db is not changed")));

        let template = &objects[1]["spec"]["template"];
        assert_eq!(
            template["spec"]["env"],
            json!([{"name": "NEW", "value": "plain"}, {"name": "TOKEN", "value": "tokenOld"}])
        );
        assert_eq!(template["metadata"]["annotations"]["checksum"], "One");
    }

    #[test]
    fn a_long_password_is_not_copied_without_end() {
        let objects = |password: &str, copies: usize| {
            let data = json!({"password": STANDARD.encode(password), "copies": STANDARD.encode(format!("a={}", password.repeat(copies)))});
            vec![json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": data})]
        };
        let earlier =
            objects(&"x".repeat(500_000), 0).into_iter().map(|object| (Reference::to(&object).identity(), object));
        let result = keep(&mut objects("first!", 100_000), &objects("second", 100_000), &earlier.collect());
        assert_eq!(result, Err(TooMuchGenerated));
    }

    #[test]
    fn a_first_release_keeps_its_first_rendering() {
        let mut objects = chart("One", "a", &[]);
        keep(&mut objects, &chart("Two", "a", &[]), &Earlier::new()).unwrap();
        assert_eq!(objects, chart("One", "a", &[]));
    }

    #[test]
    fn an_object_is_reported_for_a_password_but_not_for_a_checksum() {
        let chart = |random: &str| {
            let password = format!("password{random}");
            let annotated = |text: &str| json!({"template": {"metadata": {"annotations": {"a": text}}}});
            let data = json!({"password": STANDARD.encode(&password)});
            vec![
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": data}),
                json!({"kind": "ConfigMap", "metadata": {"name": "b"}, "data": {"url": format!("db://{password}@a")}}),
                json!({"kind": "Deployment", "metadata": {"name": "c"}, "spec": annotated(&password)}),
                json!({"kind": "Deployment", "metadata": {"name": "d"}, "spec": annotated(random)}),
            ]
        };
        let earlier = chart("Old").into_iter().map(|object| (Reference::to(&object).identity(), object)).collect();
        let kept = keep(&mut chart("One"), &chart("Two"), &earlier).unwrap();
        assert_eq!(kept.objects, chart("Old").iter().take(3).map(Reference::to).collect());
    }
}
