//! What CUE and KubeVela predeclare: types, bounds, validators and `context`.

use machinery::budget::{Budget, Exhausted};
use serde_json::{Value, json};

use super::disjunct::Disjunct;
use super::expand::Disjuncts;
use super::pattern;
use super::reference::{display_reference, split};
use super::scope::{Binding, Scope};
use super::translator::Translator;
use crate::kinds::Kinds;
use crate::syntax::{Expr, ExprKind, Suffix};

const CONTEXT: &str = "context";
const CONTEXT_STRINGS: [&str; 10] = [
    "name",
    "namespace",
    "appName",
    "appRevision",
    "revision",
    "cluster",
    "workflowName",
    "publishVersion",
    "stepName",
    "stepSessionID",
];

/// Translates a bound, such as `>=1`. Returns `None` if JSON Schema cannot express it.
pub fn bound<'a>(operator: &str, limit: Value, budget: &mut Budget) -> Result<Option<Disjunct<'a>>, Exhausted> {
    let kinds = if limit.is_number() { Kinds::NUMBER } else { Kinds::of(&limit) };
    let keyword = match (operator, &limit) {
        ("!=", _) => {
            let kinds = if limit.is_null() { Kinds::JSON } else { kinds };
            return Ok(Some(Disjunct::of(kinds).with("not", json!({"const": limit}))));
        }
        ("=~" | "!~", Value::String(source)) => {
            return Ok(pattern::translate(source, budget)?.map(|pattern| match operator {
                "=~" => Disjunct::of(kinds).with("pattern", pattern),
                _ => Disjunct::of(kinds).with("not", json!({"pattern": pattern})),
            }));
        }
        (">=", Value::Number(_)) => "minimum",
        (">", Value::Number(_)) => "exclusiveMinimum",
        ("<=", Value::Number(_)) => "maximum",
        ("<", Value::Number(_)) => "exclusiveMaximum",
        _ => return Ok(None),
    };
    Ok(Some(Disjunct::of(kinds).with(keyword, limit)))
}

fn predeclared<'a>(name: &str) -> Option<Disjunct<'a>> {
    let range = |least: i64, most: u64| Disjunct::of(Kinds::INT).with("minimum", least).with("maximum", most);
    Some(match name.strip_prefix("__").unwrap_or(name) {
        "_" => Disjunct::of(Kinds::JSON),
        "string" => Disjunct::of(Kinds::STRING),
        "bool" => Disjunct::of(Kinds::BOOL),
        "int" | "int128" => Disjunct::of(Kinds::INT),
        "float" => Disjunct::of(Kinds::FLOAT),
        "number" | "float32" | "float64" => Disjunct::of(Kinds::NUMBER),
        "uint" | "uint128" => Disjunct::of(Kinds::INT).with("minimum", 0),
        "rune" => range(0, 0x10_ffff),
        sized => {
            let (sign, bits) = sized.split_once("int")?;
            let (_, unused) = [("8", 56), ("16", 48), ("32", 32), ("64", 0)].into_iter().find(|size| size.0 == bits)?;
            match sign {
                "" => range(i64::MIN >> unused, u64::MAX >> (unused + 1)),
                "u" => range(0, u64::MAX >> unused),
                _ => return None,
            }
        }
    })
}

fn validator<'a>(package: &str, function: &str, argument: Option<Value>) -> Option<Disjunct<'a>> {
    let string = Disjunct::of(Kinds::STRING);
    let list = Disjunct::of(Kinds::LIST);
    let count = argument.as_ref().and_then(Value::as_u64);
    let text = argument.as_ref().and_then(Value::as_str).map(regex::escape);
    Some(match (package, function) {
        ("strings", "MinRunes") => string.with("minLength", count?),
        ("strings", "MaxRunes") => string.with("maxLength", count?),
        ("strings", "HasPrefix") => string.with("pattern", format!("^{}", text?)),
        ("strings", "HasSuffix") => string.with("pattern", format!("{}$", text?)),
        ("strings", "Contains") => string.with("pattern", text?),
        ("list", "MinItems") => list.with("minItems", count?),
        ("list", "MaxItems") => list.with("maxItems", count?),
        ("list", "UniqueItems") if argument.is_none() => list.with("uniqueItems", true),
        ("struct", "MaxFields") => Disjunct::of(Kinds::STRUCT).with("maxProperties", count?),
        _ => return None,
    })
}

impl<'a> Translator<'a> {
    /// Expands a reference to something predeclared. Returns `None` if the template itself declares what `expr` refers
    /// to, or nobody does.
    pub fn builtin(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Result<Option<Disjuncts<'a>>, Exhausted> {
        let (Expr { kind: ExprKind::Name(name), .. }, suffixes) = split(expr) else { return Ok(None) };
        match scope.resolve(name) {
            Some(Binding::Label) if suffixes.is_empty() => return Ok(Some(vec![Disjunct::computed(Kinds::STRING)])),
            // A template may declare `context`, but KubeVela fills it in.
            Some(Binding::Field { scope, .. }) if name == CONTEXT && scope.is_root() => {}
            Some(_) => return Ok(None),
            None => {}
        }
        let disjunct = match (self.file.imports.get(name).map(|import| &import.path), name.as_str(), suffixes) {
            (Some(package), _, [Suffix::Select(function)]) => validator(package, &function.text, None),
            (Some(package), _, [Suffix::Select(function), Suffix::Call(arguments)]) => match arguments.as_slice() {
                [] => validator(package, &function.text, None),
                [only] => self.constant(only, scope)?.and_then(|only| validator(package, &function.text, Some(only))),
                _ => None,
            },
            (_, CONTEXT, [Suffix::Select(field)]) if CONTEXT_STRINGS.contains(&field.text.as_str()) => {
                Some(Disjunct::computed(Kinds::STRING))
            }
            (_, CONTEXT, _) => {
                Some(Disjunct::unknown(format!("`{}` is known only when the template runs", display_reference(expr))))
            }
            (None, "close", [Suffix::Call(arguments)]) => {
                let [inner] = arguments.as_slice() else { return Ok(None) };
                let mut disjuncts = self.expand(inner, scope)?;
                let close_id = self.new_close_id(false);
                for disjunct in &mut disjuncts {
                    disjunct.close(&[close_id]);
                }
                return Ok(Some(disjuncts));
            }
            (None, _, []) => predeclared(name),
            _ => None,
        };
        Ok(disjunct.map(|disjunct| vec![disjunct]))
    }
}
