//! What CUE and KubeVela predeclare: types, bounds, validators and `context`.

use machinery::budget::Budget;
use serde_json::{Value, json};

use super::expand::Forms;
use super::form::{Form, Kinds};
use super::pattern;
use super::reference::{spell, split};
use super::scope::{Binding, Scope};
use super::syntax::{Expr, Suffix};
use super::translator::{Outcome, Translator};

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

/// What a prefix operator allows, such as `>=1`.
pub fn bound<'a>(operator: &str, limit: Value, budget: &mut Budget) -> Outcome<Option<Form<'a>>> {
    let kinds = if limit.is_number() { Kinds::NUMBER } else { Kinds::of(&limit) };
    let keyword = match (operator, &limit) {
        ("!=", _) => {
            let kinds = if limit.is_null() { Kinds::ALL } else { kinds };
            return Ok(Some(Form::of(kinds).with("not", json!({"const": limit}))));
        }
        ("=~" | "!~", Value::String(source)) => {
            return Ok(pattern::translate(source, budget)?.map(|pattern| match operator {
                "=~" => Form::of(kinds).with("pattern", pattern),
                _ => Form::of(kinds).with("not", json!({"pattern": pattern})),
            }));
        }
        (">=", Value::Number(_)) => "minimum",
        (">", Value::Number(_)) => "exclusiveMinimum",
        ("<=", Value::Number(_)) => "maximum",
        ("<", Value::Number(_)) => "exclusiveMaximum",
        _ => return Ok(None),
    };
    Ok(Some(Form::of(kinds).with(keyword, limit)))
}

fn predeclared<'a>(name: &str) -> Option<Form<'a>> {
    let range = |least: i64, most: u64| Form::of(Kinds::INT).with("minimum", least).with("maximum", most);
    Some(match name.strip_prefix("__").unwrap_or(name) {
        "_" => Form::of(Kinds::ALL),
        "string" => Form::of(Kinds::STRING),
        "bool" => Form::of(Kinds::BOOL),
        "int" | "int128" => Form::of(Kinds::INT),
        "float" => Form::of(Kinds::FLOAT),
        "number" | "float32" | "float64" => Form::of(Kinds::NUMBER),
        "uint" | "uint128" => Form::of(Kinds::INT).with("minimum", 0),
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

fn validator<'a>(package: &str, function: &str, argument: Option<Value>) -> Option<Form<'a>> {
    let (string, list) = (Form::of(Kinds::STRING), Form::of(Kinds::LIST));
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
        ("struct", "MaxFields") => Form::of(Kinds::STRUCT).with("maxProperties", count?),
        _ => return None,
    })
}

impl<'a> Translator<'a> {
    /// `None` if the template itself declares what `expr` refers to, or nobody does.
    pub fn builtin(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Outcome<Option<Forms<'a>>> {
        let (Expr::Name(name), suffixes) = split(expr) else { return Ok(None) };
        match scope.resolve(name) {
            Some(Binding::Label) if suffixes.is_empty() => return Ok(Some(vec![Form::computed(Kinds::STRING)])),
            // A template may declare `context`, but KubeVela fills it in.
            Some(Binding::Field { scope, .. }) if name == CONTEXT && scope.is_root() => {}
            Some(_) => return Ok(None),
            None => {}
        }
        let form = match (self.file.imports.get(name), name.as_str(), suffixes) {
            (Some(package), _, [Suffix::Select(function)]) => validator(package, &function.text, None),
            (Some(package), _, [Suffix::Select(function), Suffix::Call(arguments)]) => match arguments.as_slice() {
                [] => validator(package, &function.text, None),
                [only] => self.constant(only, scope)?.and_then(|only| validator(package, &function.text, Some(only))),
                _ => None,
            },
            (_, CONTEXT, [Suffix::Select(field)]) if CONTEXT_STRINGS.contains(&field.text.as_str()) => {
                Some(Form::computed(Kinds::STRING))
            }
            (_, CONTEXT, _) => Some(Form::unknown(format!("`{}` is known only when the template runs", spell(expr)))),
            (None, "close", [Suffix::Call(arguments)]) => {
                let [inner] = arguments.as_slice() else { return Ok(None) };
                let (mut forms, seal) = (self.expand(inner, scope)?, self.new_seal(false));
                forms.iter_mut().for_each(|form| form.seal(&[seal]));
                return Ok(Some(forms));
            }
            (None, _, []) => predeclared(name),
            _ => None,
        };
        Ok(form.map(|form| vec![form]))
    }
}
