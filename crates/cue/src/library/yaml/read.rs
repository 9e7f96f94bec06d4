//! Reads YAML, and keeps the order of its keys.

use std::collections::HashMap;

use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput};

use super::scalars::{self, Plain};
use crate::eval::{Atom, Label, Outcome, Term};
use crate::library::Call;
use crate::library::json::{MAX_NESTING, TOO_DEEP};

struct Reader<'a, 'r> {
    call: &'r Call<'a, 'r>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Term<'a>>,
}

/// Reads every document of the first argument.
pub fn documents<'a>(call: &Call<'a, '_>) -> Outcome<'a, Vec<Term<'a>>> {
    let mut options = Options::default();
    options.emit_comments = false;
    options.block_scalar_eof_without_line_feed = true;
    let parser = Parser::new_from_str_with_options(call.text(0)?, options);
    let mut reader = Reader { call, parser, anchors: HashMap::new() };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            Event::StreamEnd => return Ok(documents),
            Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {}
            event => documents.push(reader.value(event, 0)?),
        }
    }
}

impl<'a> Reader<'a, '_> {
    fn next(&mut self) -> Outcome<'a, Event<'a>> {
        self.call.evaluator.spend_on_entries(2)?;
        match self.parser.next_event() {
            None => Ok(Event::StreamEnd),
            Some(Ok((event, _))) => Ok(event),
            Some(Err(error)) => Err(self.call.refuse_with(error)),
        }
    }

    fn value(&mut self, event: Event<'a>, depth: usize) -> Outcome<'a, Term<'a>> {
        let call = self.call;
        if depth > MAX_NESTING {
            return Err(call.unsupported(TOO_DEEP));
        }
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                return self.anchors.get(&anchor).copied().ok_or_else(|| call.refuse("an anchor contains itself"));
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, None) => (self.plain(text.into_owned())?, anchor),
            Event::Scalar(text, _, anchor, None) => (call.new_string(text.into_owned())?, anchor),
            Event::SequenceStart(_, anchor, None) => (self.sequence(depth + 1)?, anchor),
            Event::MappingStart(_, anchor, None) => (self.mapping(depth + 1)?, anchor),
            _ => return Err(call.unsupported("a tag in YAML")),
        };
        self.anchors.insert(anchor, value);
        Ok(value)
    }

    fn plain(&self, text: String) -> Outcome<'a, Term<'a>> {
        match scalars::meaning(&text) {
            Plain::Null => Ok(Atom::Null.into()),
            Plain::Bool(truth) => Ok(truth.into()),
            Plain::Number(number) => self.call.evaluator.number(Ok(number)).map(Term::Atom),
            Plain::OddNumber => Err(self.call.unsupported("this spelling of a number in YAML")),
            Plain::String => self.call.new_string(text),
        }
    }

    fn sequence(&mut self, depth: usize) -> Outcome<'a, Term<'a>> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return self.call.evaluator.list_of(items),
                event => items.push(self.value(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Outcome<'a, Term<'a>> {
        let mut fields = Vec::new();
        loop {
            let name = match self.next()? {
                Event::MappingEnd => return self.call.evaluator.struct_of(fields),
                Event::Scalar(text, ScalarStyle::Plain, 0, None) if is_written_as_is(&text) => text,
                Event::Scalar(text, style, 0, None) if style != ScalarStyle::Plain => text,
                _ => return Err(self.call.unsupported("this kind of key in YAML")),
            };
            let label = Label::Regular(self.call.evaluator.keep_str(name.into_owned())?);
            let event = self.next()?;
            fields.push((label, self.value(event, depth)?));
        }
    }
}

/// Whether a plain key names a field by its own text. CUE respells the others, and `<<` merges another map.
fn is_written_as_is(key: &str) -> bool {
    match scalars::meaning(key) {
        Plain::String => key != "<<",
        Plain::Number(number) => number.to_string() == key && !key.starts_with('-'),
        Plain::Bool(truth) => truth.to_string() == key,
        Plain::Null | Plain::OddNumber => false,
    }
}
