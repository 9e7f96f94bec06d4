//! The package `encoding/yaml`.

mod read;
mod scalars;
mod write;

use super::predeclared::fits_as;
use super::{ANY, Call, LIST, Package, Parameter, TEXT, function, test};
use crate::eval::{Atom, Outcome, Strictness, Term};

pub const PACKAGE: Package = Package {
    path: "encoding/yaml",
    constants: &[],
    unsupported: "ValidatePartial",
    functions: &[
        function("yaml.Marshal", &[ANY], |call| call.new_string(write::document(call, call.argument(0))?)),
        function("yaml.MarshalStream", &[LIST], |call| {
            let documents = call.items(0)?.into_iter().map(|item| write::document(call, item));
            call.new_string(documents.collect::<Outcome<'_, Vec<_>>>()?.join("---\n"))
        }),
        function("yaml.Unmarshal", &[TEXT], unmarshal),
        function("yaml.UnmarshalStream", &[TEXT], |call| match read::documents(call)? {
            none if none.is_empty() => call.evaluator.list_of(vec![Atom::Null.into()]),
            documents => call.evaluator.list_of(documents),
        }),
        test("yaml.Validate", &[TEXT, Parameter::Schema], |call| {
            for document in read::documents(call)? {
                if !fits_as(Strictness::Concrete, call, document, call.argument(1))? {
                    return Err(call.refuse("the YAML does not fit the schema"));
                }
            }
            Ok(true.into())
        }),
    ],
};

fn unmarshal<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    match read::documents(call)?.as_slice() {
        [] => Ok(Atom::Null.into()),
        [only] => Ok(*only),
        _ => Err(call.refuse("the text has more than one document")),
    }
}
