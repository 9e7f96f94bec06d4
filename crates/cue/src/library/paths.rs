//! The package `path`, for paths with slashes.

use super::{Body, Call, Function, LIST, Package, Parameter, STRING, function, string};
use crate::eval::{Outcome, Term};

/// The last argument of these functions names an operating system, and may be left out.
const fn with_system(name: &'static str, parameters: &'static [Parameter], body: Body) -> Function {
    Function { has_optional: true, ..function(name, parameters, body) }
}

pub const PACKAGE: Package = Package {
    path: "path",
    constants: &[("Unix", r#""unix""#), ("Windows", r#""windows""#), ("Plan9", r#""plan9""#)],
    unsupported: "SplitList Match ToSlash FromSlash Resolve Rel VolumeName",
    functions: &[
        with_system("path.Clean", &[STRING, STRING], |call| call.new_string(clean(path(call)?))),
        with_system("path.Dir", &[STRING, STRING], |call| call.new_string(clean(split(path(call)?)[0]))),
        with_system("path.Split", &[STRING, STRING], |call| call.new_strings(split(path(call)?))),
        with_system("path.IsAbs", &[STRING, STRING], |call| Ok(path(call)?.starts_with('/').into())),
        with_system("path.Base", &[STRING, STRING], |call| {
            let path = path(call)?;
            let [_, name] = split(path.trim_end_matches('/'));
            string(if path.is_empty() {
                "."
            } else if name.is_empty() {
                "/"
            } else {
                name
            })
        }),
        with_system("path.Ext", &[STRING, STRING], |call| {
            let [_, name] = split(path(call)?);
            string(name.rfind('.').and_then(|dot| name.get(dot..)).unwrap_or_default())
        }),
        with_system("path.Join", &[LIST, STRING], join),
    ],
};

/// Returns the first argument, if the paths of the system in the second have slashes.
fn path<'a>(call: &Call<'a, '_>) -> Outcome<'a, &'a str> {
    match call.arguments.len() > 1 && !["unix", "linux", "darwin"].contains(&call.string(1)) {
        true => Err(call.unsupported("a path of another system than Unix")),
        false => Ok(call.string(0)),
    }
}

/// Splits after the last slash.
fn split(path: &str) -> [&str; 2] {
    path.split_at_checked(path.rfind('/').map_or(0, |slash| slash + 1)).unwrap_or_default().into()
}

fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            ".." if is_absolute => {}
            _ => names.push(name),
        }
    }
    match (is_absolute, names.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

fn join<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    path(call)?;
    let mut parts = call.strings(0)?;
    parts.retain(|part| !part.is_empty());
    call.evaluator.spend_on_bytes(parts.iter().map(|part| part.len()).sum())?;
    if parts.is_empty() { string("") } else { call.new_string(clean(&parts.join("/"))) }
}
