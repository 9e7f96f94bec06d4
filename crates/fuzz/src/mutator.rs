//! Edits to an input: to its bytes, and to its tree if it is JSON.

use machinery::decode::{self, Extent, MAX_DEPTH};
use rand::RngExt;
use rand::rngs::SmallRng;
use serde_json::{Value, json};

use super::Fuzzer;

const NUMBERS: &str = "0 -0 -1 1.5 00 +1 255 256 65536 2147483648 4294967296 9223372036854775807 9223372036854775808 \
    -9223372036854775808 -9223372036854775809 18446744073709551615 18446744073709551616 1e308 1e309 5e-324 \
    1e2147483647 1e-2147483648 340282366920938463463374607431768211456 0.000000000000000000000000000001";
/// Characters of each length in UTF-8, and ones that change length with their case, count as space, or end a line.
const CHARACTERS: &str = "é€😀İß٣\u{85}\u{a0}\u{2028}\u{feff}\u{10ffff}\0\u{7f}\t\r\n \"\\";

/// Makes new inputs from earlier ones.
pub struct Mutator<'a> {
    pub rng: SmallRng,
    pub fuzzer: &'a Fuzzer,
    /// The approximate number of bytes by which an input may still grow.
    pub spare_bytes: usize,
}

impl Mutator<'_> {
    /// Returns one of `choices` at random.
    pub fn pick<'t, T>(&mut self, choices: &'t [T]) -> &'t T {
        &choices[self.below(choices.len())]
    }

    /// Returns a copy of `parent` with a few random edits.
    pub fn mutate(&mut self, parent: &[u8]) -> Vec<u8> {
        let edits = *self.pick(&[1, 1, 2, 4]);
        let looks_like_json = parent.starts_with(b"{") || parent.starts_with(b"[");
        if looks_like_json
            && self.below(5) > 0
            && let Ok(mut tree) = decode::json(parent)
        {
            (0..edits).for_each(|_| self.edit_tree(&mut tree.value));
            return tree.value.to_string().into_bytes();
        }
        let mut input = parent.to_vec();
        (0..edits).for_each(|_| self.edit_bytes(&mut input));
        input
    }

    fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound.max(1))
    }

    /// Chooses how often to repeat something of this size. Each order of magnitude is as likely as another.
    fn times(&mut self, bytes: usize) -> usize {
        let most = self.spare_bytes / (bytes + 1) + 1;
        let times = most >> self.below(most.ilog2() as usize + 1);
        self.spare_bytes = self.spare_bytes.saturating_sub(times * bytes);
        times
    }

    fn span(&mut self, length: usize) -> std::ops::Range<usize> {
        let start = self.below(length + 1);
        let most = *self.pick(&[2, 4, 16, 128]);
        start..length.min(start + self.below(most))
    }

    fn token(&mut self) -> String {
        let fuzzer = self.fuzzer;
        match self.below(6) {
            0 => (*self.pick(&NUMBERS.split(' ').collect::<Vec<_>>())).to_owned(),
            1 => self.pick(&CHARACTERS.chars().collect::<Vec<_>>()).to_string(),
            _ => (*self.pick(&fuzzer.tokens)).to_owned(),
        }
    }

    fn edit_bytes(&mut self, input: &mut Vec<u8>) {
        let span = self.span(input.len());
        let fuzzer = self.fuzzer;
        let old = &input[span.clone()];
        let new = match self.below(10) {
            0 => Vec::new(),
            1 => old.iter().map(|byte| byte ^ (1 << self.below(8))).collect(),
            2 => {
                let other = self.pick(&fuzzer.seeds);
                other[self.span(other.len())].to_vec()
            }
            3 => old.repeat(self.times(old.len())),
            4 => {
                let opening = self.token();
                let closing = self.token();
                let times = self.times(opening.len() + closing.len());
                [opening.repeat(times).as_bytes(), old, closing.repeat(times).as_bytes()].concat()
            }
            5 | 6 => [self.token().as_bytes(), old].concat(),
            7 => return input.truncate(span.end),
            _ => self.token().into_bytes(),
        };
        input.splice(span, new);
    }

    fn node<'v>(&mut self, root: &'v mut Value) -> &'v mut Value {
        let stops = self.below(8) == 0;
        let count = root.as_array().map(Vec::len).or(root.as_object().map(|fields| fields.len())).unwrap_or(0);
        if stops || count == 0 {
            return root;
        }
        // Most of an object is under its spec.
        if root.get("spec").is_some() && self.below(4) > 0 {
            return self.node(&mut root["spec"]);
        }
        let index = self.below(count);
        match root {
            Value::Object(fields) => self.node(fields.values_mut().nth(index).unwrap()),
            items => self.node(&mut items[index]),
        }
    }

    fn value(&mut self) -> Value {
        let fuzzer = self.fuzzer;
        match self.below(4) {
            0 => self.pick(json!([null, true, false, "", [], {}, [null], [{}], [[]]]).as_array().unwrap()).clone(),
            1 => {
                let mut other = serde_json::from_slice(self.pick(&fuzzer.seeds).as_slice()).unwrap_or_default();
                self.node(&mut other).take()
            }
            _ => {
                let token = self.token();
                serde_json::from_str(&token).unwrap_or(token.into())
            }
        }
    }

    fn edit_tree(&mut self, root: &mut Value) {
        let node = self.node(root);
        match (self.below(8), node) {
            (0 | 1, node) => *node = self.value(),
            (2, node) => {
                let key = self.token();
                let is_list = self.rng.random();
                let spare_bytes = MAX_DEPTH.saturating_sub(Extent::of(node).depth);
                for _ in 0..(spare_bytes - self.below(spare_bytes / 8)) >> self.below(7) {
                    let inner = node.take();
                    *node = if is_list { Value::from(vec![inner]) } else { Value::from_iter([(&key, inner)]) };
                }
            }
            (_, Value::String(text)) => *text = String::from_utf8_lossy(&self.mutate(text.as_bytes())).into_owned(),
            (3, Value::Array(items)) if !items.is_empty() => drop(items.remove(self.below(items.len()))),
            (4 | 5, Value::Array(items)) if !items.is_empty() => {
                let item = self.pick(items).clone();
                let are_distinct = self.rng.random();
                let copies = 0..self.times(item.to_string().len() + 8);
                items.extend(copies.map(|number| if are_distinct { numbered(&item, number) } else { item.clone() }));
            }
            (_, Value::Array(items)) => items.push(self.value()),
            (edit @ 3..=5, Value::Object(fields)) if !fields.is_empty() => {
                let key = fields.keys().nth(self.below(fields.len())).unwrap().clone();
                let value = fields.remove(&key).unwrap();
                if edit == 4 {
                    let copies = 0..self.times(key.len() + value.to_string().len() + 10);
                    fields.extend(copies.map(|number| (format!("{key}{number}"), value.clone())));
                } else if edit == 5 {
                    fields.insert(String::from_utf8_lossy(&self.mutate(key.as_bytes())).into_owned(), value);
                }
            }
            (_, Value::Object(fields)) => drop(fields.insert(self.token(), self.value())),
            (_, scalar) => *scalar = self.value(),
        }
    }
}

/// Returns a copy of a list's entry with a name of its own.
fn numbered(item: &Value, number: usize) -> Value {
    let mut copy = item.clone();
    let key = ["instanceName", "name", "manager"].into_iter().find(|key| item[key].is_string());
    let name = if let Some(key) = key { &mut copy[key] } else { &mut copy };
    if let Value::String(name) = name {
        *name += &number.to_string();
    }
    copy
}
