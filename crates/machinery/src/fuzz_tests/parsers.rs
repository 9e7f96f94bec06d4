//! Selectors, durations, quantities and the patterns of schemas.

use fuzz::{Fuzzer, assert_brief};
use serde_json::{Value, json};

use crate::budget::Budget;
use crate::duration;
use crate::json_schema::JsonSchema;
use crate::quantity::{Quantity, split_suffix};
use crate::selector::{FieldSelector, LabelSelector, Operator};

#[test]
fn fuzz_label_selectors() {
    let seeds = ["tier=web,zone in (a, b),!canary", "example.com/size>4,a notin (,x),b!=c,d", "a==b,c<9"];
    Fuzzer::new(seeds, "= == != ! ( ) , < > in notin a / . - _").text(|text| {
        let Ok(selector) = LabelSelector::parse(text).inspect_err(|why| assert_brief(&why.to_string())) else {
            return false;
        };
        let spelt = selector.requirements().iter().map(|requirement| {
            let key = &requirement.key;
            let values = Vec::from_iter(requirement.values.iter().cloned()).join(",");
            match requirement.operator {
                Operator::In => format!("{key} in ({values})"),
                Operator::NotIn => format!("{key} notin ({values})"),
                Operator::Exists => key.clone(),
                Operator::DoesNotExist => format!("!{key}"),
                Operator::GreaterThan(_) => format!("{key}>{values}"),
                Operator::LessThan(_) => format!("{key}<{values}"),
            }
        });
        assert!(
            LabelSelector::parse(&Vec::from_iter(spelt).join(",")).unwrap().requirements() == selector.requirements()
        );
        true
    });
}

#[test]
fn fuzz_field_selectors() {
    let seeds = [r"metadata.name==a\,b,,metadata.namespace!=x", r"metadata.name=\\\="];
    Fuzzer::new(seeds, r"= == != ! , \ \\ \, \= metadata.name metadata.namespace").text(|text| {
        let spell = |selector: FieldSelector| {
            let terms = selector.terms().iter().map(|term| {
                let value = term.value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
                format!("{}{}{value}", term.field.label(), if term.equal { "=" } else { "!=" })
            });
            Vec::from_iter(terms).join(",")
        };
        let Ok(spelt) = FieldSelector::parse(text).inspect_err(|why| assert_brief(&why.to_string())).map(spell) else {
            return false;
        };
        assert!(spell(FieldSelector::parse(&spelt).unwrap()) == spelt);
        true
    });
}

#[test]
fn fuzz_durations() {
    Fuzzer::new(["1h2m3.5s", "250ms", "0"], "h m s ms us µs ns . - + PT 5124095576030431").text(|text| {
        let Ok(read) = duration::parse(text).inspect_err(|why| assert_brief(&why.to_string())) else { return false };
        assert_eq!(duration::parse(&format!("{}.{:09}s", read.as_secs(), read.subsec_nanos())), Ok(read));
        true
    });
}

#[test]
fn fuzz_quantities() {
    let scales = [("", 1.0), ("m", 1e-3), ("n", 1e-9), ("k", 1e3), ("E", 1e18), ("Ki", 1024.0), ("Ei", 2_f64.powi(60))];
    Fuzzer::new(["1.5Ki", "-100m", "12e-2", "7"], "0 9 . + - e E m n k Ki Ei").text(|text| {
        let (number, suffix) = split_suffix(text);
        let Some(Quantity { millis }) = Quantity::from_parts(number, suffix) else { return false };
        let float = match scales.iter().find(|(name, _)| *name == suffix) {
            Some((_, scale)) => number.parse::<f64>().unwrap() * scale,
            None if suffix.starts_with(['e', 'E']) => text.parse().unwrap(),
            None => return true,
        };
        let expected = float.clamp(i64::MIN as f64, i64::MAX as f64) * 1000.0;
        assert!((millis as f64 - expected).abs() <= 1.0 + expected.abs() * 1e-12, "{millis} for {expected}");
        true
    });
}

fn is_accepted(schema: &JsonSchema, value: &Value) -> Option<bool> {
    Some(schema.check(value, &[], &mut Budget::new(300_000)).ok()?.is_empty())
}

/// A pattern that means the same in Rust's dialect must match the same after it is translated.
#[test]
fn fuzz_schema_patterns() {
    let seeds = [r"^[a-c\d_-]+\.(x|\x41){1,3}$", r"(?i)[^\W]\b\u00e9\p{Lu}", r"[[:alpha:]]\s*\cJ?", "^(a|b)*c[b-d]?$"];
    let tokens = r"[ ] [^ - ( ) (?i) (?: | * + ? {2} ^ $ . a b c \ \d \W \x \u \x{ } \p{ [: :] && \0";
    Fuzzer::new(seeds, tokens).max_bytes(20 << 10).short_run(200).text(|pattern| {
        let is_common = pattern.chars().all(|c| "abcd()|*+?^$.[]-".contains(c))
            && !["[]", "[^]", "--", "[[", "-["].iter().any(|odd| pattern.contains(odd))
            && pattern.split(']').all(|part| part.matches('[').count() <= 1);
        // A pattern that is too long or too deep is not checked.
        let is_common = is_common && pattern.len() < 1000;
        let oracle = is_common.then(|| regex::RegexBuilder::new(pattern).nest_limit(40).build().ok()).flatten();
        let mut is_compiled = false;
        for schema in [JsonSchema::draft7, JsonSchema::kubernetes].map(|read| read(json!({"pattern": pattern}))) {
            for text in ["", "abc", "c-", "é😀\n", "b.A"] {
                let Some(is_match) = is_accepted(&schema, &text.into()) else { break };
                assert!(oracle.as_ref().is_none_or(|oracle| oracle.is_match(text) == is_match), "on {text:?}");
                is_compiled |= !is_match;
            }
        }
        is_compiled
    });
}
