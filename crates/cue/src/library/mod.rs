//! CUE's predeclared names, and the packages of its standard library that templates use.

mod encodings;
mod json;
mod lists;
mod math;
mod paths;
mod predeclared;
mod regexp;
mod strconv;
mod strings;
mod yaml;

use machinery::field::shorten;

pub use self::predeclared::predeclared;
pub use self::regexp::is_match;
use crate::eval::{Atom, Bottom, Evaluator, Kinds, Outcome, Problem, Term};
use crate::number::Number;

/// What a predeclared name, or a name in a package, stands for.
pub enum Member {
    Type(Kinds),
    /// A constant, written in CUE.
    Source(&'static str),
    Function(&'static Function),
    Close,
    /// CUE may have this member, but this library does not.
    Unsupported(String),
    /// The package has no such member, as the message says.
    Missing(String),
}

#[derive(Clone, Copy)]
pub enum Parameter {
    /// The argument must be concrete, and of one of these kinds.
    Concrete(Kinds),
    /// The argument is passed as it is, so it may be a type.
    Schema,
}

const STRING: Parameter = Parameter::Concrete(Kinds::STRING);
const TEXT: Parameter = Parameter::Concrete(Kinds::TEXT);
const INT: Parameter = Parameter::Concrete(Kinds::INT);
const NUMBER: Parameter = Parameter::Concrete(Kinds::NUMBER);
const LIST: Parameter = Parameter::Concrete(Kinds::LIST);
const ANY: Parameter = Parameter::Concrete(Kinds::ALL);

impl Parameter {
    pub fn kinds(self) -> Kinds {
        if let Parameter::Concrete(kinds) = self { kinds } else { Kinds::ALL }
    }
}

type Body = for<'a> fn(&Call<'a, '_>) -> Outcome<'a, Term<'a>>;

pub struct Function {
    /// The name, after that of its package and a dot.
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    /// Whether the last argument may be left out.
    has_optional: bool,
    /// Whether the function returns a boolean, and so is a validator when it lacks its first argument.
    is_test: bool,
    /// Whether a struct or an open list that fails the test may yet pass it, by getting more members.
    pub is_lower_limit: bool,
    body: Body,
}

const fn function(name: &'static str, parameters: &'static [Parameter], body: Body) -> Function {
    Function { name, parameters, has_optional: false, is_test: false, is_lower_limit: false, body }
}

const fn test(name: &'static str, parameters: &'static [Parameter], body: Body) -> Function {
    Function { is_test: true, ..function(name, parameters, body) }
}

impl Function {
    pub fn is_validator_with(&self, arguments: usize) -> bool {
        self.is_test && !self.has_optional && arguments + 1 == self.parameters.len()
    }

    /// Calls the function, or makes a validator of it.
    pub fn apply<'a>(&'static self, evaluator: &'a Evaluator<'a>, arguments: Vec<Term<'a>>) -> Outcome<'a, Term<'a>> {
        if self.is_validator_with(arguments.len()) {
            let arguments = prepared(evaluator, self.parameters.get(1..).unwrap_or_default(), &arguments)?;
            return evaluator.validator(self, arguments);
        }
        let missing = self.parameters.len().checked_sub(arguments.len());
        if missing.is_none_or(|missing| missing > usize::from(self.has_optional)) {
            return Err(evaluator.fail(Problem::Call(self.name, "it has the wrong number of arguments")));
        }
        self.call(evaluator, &arguments)
    }

    pub fn call<'a>(&'static self, evaluator: &'a Evaluator<'a>, arguments: &[Term<'a>]) -> Outcome<'a, Term<'a>> {
        (self.body)(&Call { evaluator, name: self.name, arguments: &prepared(evaluator, self.parameters, arguments)? })
    }
}

/// Evaluates the arguments that have to be concrete, and pays for reading each of them once.
fn prepared<'a>(
    evaluator: &'a Evaluator<'a>,
    parameters: &[Parameter],
    arguments: &[Term<'a>],
) -> Outcome<'a, Vec<Term<'a>>> {
    let prepare = |(parameter, argument): (&Parameter, &Term<'a>)| {
        let Parameter::Concrete(kinds) = parameter else { return Ok(*argument) };
        let argument = evaluator.concrete_of(*argument, *kinds)?;
        if let Term::Atom(atom) = argument {
            evaluator.spend(atom.size() / BYTES_READ_PER_STEP)?;
        }
        Ok(argument)
    };
    parameters.iter().zip(arguments).map(prepare).collect()
}

/// Functions look at each character of a string, which is slower than copying it.
const BYTES_READ_PER_STEP: usize = 8;

/// One call of a function. Its arguments have the kinds of the function's parameters.
struct Call<'a, 'c> {
    evaluator: &'a Evaluator<'a>,
    name: &'static str,
    arguments: &'c [Term<'a>],
}

impl<'a> Call<'a, '_> {
    fn argument(&self, index: usize) -> Term<'a> {
        self.arguments.get(index).copied().unwrap_or(Term::Atom(Atom::Null))
    }

    fn string(&self, index: usize) -> &'a str {
        if let Term::Atom(Atom::String(text)) = self.argument(index) { text } else { "" }
    }

    /// Reads bytes, or a string as its bytes.
    fn bytes(&self, index: usize) -> &'a [u8] {
        if let Term::Atom(Atom::Bytes(bytes)) = self.argument(index) { bytes } else { self.string(index).as_bytes() }
    }

    fn text(&self, index: usize) -> Outcome<'a, &'a str> {
        str::from_utf8(self.bytes(index)).map_err(|_| self.refuse("the text is not UTF-8"))
    }

    fn as_number(&self, term: Term<'a>) -> Outcome<'a, &'a Number> {
        match self.evaluator.concrete_of(term, Kinds::NUMBER)? {
            Term::Atom(Atom::Number(number)) => Ok(number),
            other => Err(self.evaluator.wrong_kind(other, Kinds::NUMBER)),
        }
    }

    fn number(&self, index: usize) -> Outcome<'a, &'a Number> {
        self.as_number(self.argument(index))
    }

    fn int(&self, index: usize) -> Outcome<'a, i64> {
        self.number(index)?.to_i64().ok_or_else(|| self.refuse("the number is too large"))
    }

    fn count(&self, index: usize) -> Outcome<'a, usize> {
        usize::try_from(self.int(index)?).map_err(|_| self.refuse("the number is negative"))
    }

    /// Reads a greatest number of results. A negative one means any number.
    fn limit(&self, index: usize) -> Outcome<'a, usize> {
        Ok(usize::try_from(self.int(index)?).unwrap_or(usize::MAX))
    }

    fn items(&self, index: usize) -> Outcome<'a, Vec<Term<'a>>> {
        self.evaluator.items(self.argument(index))
    }

    /// Reads a list of strings, and pays for looking at each of them once.
    fn strings(&self, index: usize) -> Outcome<'a, Vec<&'a str>> {
        let read = |item| {
            let text = self.evaluator.as_string(item)?;
            self.evaluator.spend(1 + text.len() / BYTES_READ_PER_STEP)?;
            Ok(text)
        };
        self.items(index)?.into_iter().map(read).collect()
    }

    fn refuse(&self, why: &'a str) -> &'a Bottom<'a> {
        self.evaluator.fail(Problem::Call(self.name, why))
    }

    fn refuse_with(&self, why: impl ToString) -> &'a Bottom<'a> {
        self.evaluator.keep_str(why.to_string()).map_or_else(|error| error, |why| self.refuse(why))
    }

    fn unsupported(&self, what: &'a str) -> &'a Bottom<'a> {
        self.evaluator.fail(Problem::Unsupported(what))
    }

    fn new_string(&self, text: String) -> Outcome<'a, Term<'a>> {
        self.evaluator.string(text).map(Term::Atom)
    }

    fn new_bytes(&self, bytes: Vec<u8>) -> Outcome<'a, Term<'a>> {
        self.evaluator.bytes(bytes).map(Term::Atom)
    }

    fn new_int(&self, whole: impl TryInto<i64>) -> Outcome<'a, Term<'a>> {
        self.evaluator.integer(whole.try_into().map_err(|_| self.refuse("the number is too large"))?).map(Term::Atom)
    }

    /// Makes a list, and pays for each item as it comes, since there may be very many.
    fn new_list(&self, items: impl IntoIterator<Item = Outcome<'a, Term<'a>>>) -> Outcome<'a, Term<'a>> {
        let paid = items.into_iter().map(|item| self.evaluator.spend_on_entries(1).and(item));
        self.evaluator.list_of(paid.collect::<Outcome<'a, _>>()?)
    }

    fn new_strings(&self, texts: impl IntoIterator<Item = &'a str>) -> Outcome<'a, Term<'a>> {
        self.new_list(texts.into_iter().map(string))
    }
}

fn string(text: &str) -> Outcome<'_, Term<'_>> {
    Ok(Term::Atom(Atom::String(text)))
}

struct Package {
    path: &'static str,
    functions: &'static [Function],
    constants: &'static [(&'static str, &'static str)],
    /// The members that CUE has beside those, separated by spaces.
    unsupported: &'static str,
}

const PACKAGES: [&Package; 16] = [
    &strings::PACKAGE,
    &strconv::PACKAGE,
    &lists::PACKAGE,
    &lists::STRUCT_PACKAGE,
    &math::PACKAGE,
    &regexp::PACKAGE,
    &paths::PACKAGE,
    &json::PACKAGE,
    &yaml::PACKAGE,
    &encodings::BASE64,
    &encodings::HEX,
    &encodings::MD5,
    &encodings::SHA1,
    &encodings::SHA256,
    &encodings::SHA512,
    &encodings::HMAC,
];

/// Finds a member of a package. A package that is not known here may be one of CUE's, or one that KubeVela was given.
pub fn member(path: &str, name: &str) -> Member {
    let Some(package) = PACKAGES.into_iter().find(|package| package.path == path) else {
        return Member::Unsupported(format!("the package {path}"));
    };
    let has_name = |function: &&Function| function.name.split_once('.').is_some_and(|(_, own)| own == name);
    if let Some(function) = package.functions.iter().find(has_name) {
        return Member::Function(function);
    }
    if let Some((_, source)) = package.constants.iter().find(|(own, _)| *own == name) {
        return Member::Source(source);
    }
    if package.unsupported.split_whitespace().any(|other| other == name) {
        return Member::Unsupported(format!("{path}.{name}"));
    }
    Member::Missing(format!("the package {path:?} has no `{}`", shorten(name)))
}
