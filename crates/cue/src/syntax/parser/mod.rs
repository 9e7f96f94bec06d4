//! Builds the syntax tree. It takes some text that CUE refuses, but refuses none that CUE takes.

mod declarations;
mod expressions;

use std::collections::HashMap;

use machinery::field::shorten;

use super::comments::Comments;
use super::lexer::{Token, TokenKind, tokenize};
use crate::Error;
use crate::syntax::{Expr, ExprKind, File, Import, Struct};

/// Brackets, prefix operators, clauses and labels may nest this deeply. The limit bounds the stack of everything that
/// walks the tree.
const MAX_DEPTH: usize = 96;

type Parsed<T> = Result<T, Error>;

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    comments: Comments<'a>,
    label_counts: HashMap<String, usize>,
}

pub fn parse(source: &str) -> Parsed<File> {
    let (tokens, comments) = tokenize(source)?;
    let mut parser = Parser { source, tokens, next: 0, depth: 0, comments, label_counts: HashMap::new() };
    let imports = parser.preamble()?;
    let body = Struct::new(parser.declarations()?);
    if *parser.peek(0) != TokenKind::End {
        return Err(parser.expected("a field"));
    }
    Ok(File { body, imports, label_counts: parser.label_counts })
}

impl<'a> Parser<'a> {
    fn preamble(&mut self) -> Parsed<HashMap<String, Import>> {
        let mut imports = HashMap::new();
        loop {
            match (self.peek(0), self.peek(1)) {
                (TokenKind::Symbol("@"), _) => drop(self.attributes()?),
                (TokenKind::Word("package"), TokenKind::Word(_)) => self.next += 2,
                (TokenKind::Word("import"), TokenKind::Symbol("(")) => {
                    self.next += 2;
                    while !self.skip(")") {
                        imports.extend([self.import()?]);
                        self.skip(",");
                    }
                }
                (TokenKind::Word("import"), TokenKind::Word(_) | TokenKind::String(..)) => {
                    self.next += 1;
                    imports.extend([self.import()?]);
                }
                _ => return Ok(imports),
            }
            self.skip(",");
        }
    }

    fn import(&mut self) -> Parsed<(String, Import)> {
        let offset = self.offset();
        let alias = if let TokenKind::Word(_) = self.peek(0) { Some(self.word()?) } else { None };
        let TokenKind::String(_, path) = *self.peek(0) else { return Err(self.expected("an import path")) };
        self.next += 1;
        let name = alias.or(path.rsplit(['/', ':']).next()).unwrap_or_default();
        Ok((name.to_owned(), Import { path: path.to_owned(), offset }))
    }

    fn attributes(&mut self) -> Parsed<Vec<String>> {
        let mut attributes = Vec::new();
        while self.is_at("@") {
            let start = self.offset();
            self.next += 1;
            self.skip(",");
            self.expect("(")?;
            let mut open = 1_usize;
            while open > 0 {
                match self.peek(0) {
                    TokenKind::Symbol("(") => open += 1,
                    TokenKind::Symbol(")") => open -= 1,
                    TokenKind::End => return Err(self.expected("`)`")),
                    _ => {}
                }
                self.next += 1;
            }
            attributes.extend(self.source.get(start..self.previous_end()).map(str::to_owned));
        }
        Ok(attributes)
    }

    fn previous_end(&self) -> usize {
        self.tokens.get(self.next.saturating_sub(1)).map_or(self.source.len(), |token| token.end)
    }

    /// Makes an expression that runs from `start` to the last token that has been read.
    fn expr_from(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: start..self.previous_end() }
    }

    fn peek(&self, ahead: usize) -> &TokenKind<'a> {
        self.tokens.get(self.next + ahead).map_or(&TokenKind::End, |token| &token.kind)
    }

    fn line(&self) -> usize {
        self.tokens.get(self.next).map_or(0, |token| token.line)
    }

    fn offset(&self) -> usize {
        self.tokens.get(self.next).map_or(self.source.len(), |token| token.offset)
    }

    fn is_at(&self, symbol: &'static str) -> bool {
        *self.peek(0) == TokenKind::Symbol(symbol)
    }

    fn skip(&mut self, symbol: &'static str) -> bool {
        let is_there = self.is_at(symbol);
        self.next += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<()> {
        if self.skip(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    /// Ends an item of a sequence that `closer` ends.
    fn comma(&mut self, closer: &'static str) -> Parsed<()> {
        if self.skip(",") || self.is_at(closer) || *self.peek(0) == TokenKind::End {
            return Ok(());
        }
        Err(self.expected(&format!("`,` or `{closer}`")))
    }

    fn word(&mut self) -> Parsed<&'a str> {
        let TokenKind::Word(word) = *self.peek(0) else { return Err(self.expected("a name")) };
        self.next += 1;
        Ok(word)
    }

    fn expected(&self, wanted: &str) -> Error {
        let found = match self.peek(0) {
            TokenKind::Symbol(",") if self.source.as_bytes().get(self.offset()) != Some(&b',') => "a new line".into(),
            TokenKind::Word(text) | TokenKind::Symbol(text) => format!("`{}`", shorten(text)),
            TokenKind::Number(_) | TokenKind::String(..) | TokenKind::StringStart(..) => "a literal".into(),
            TokenKind::StringMiddle(_) | TokenKind::StringEnd(_) => "`)`".into(),
            TokenKind::End => "the end of the template".into(),
        };
        Error::syntax(self.source, self.offset(), format!("expected {wanted}, but found {found}"))
    }

    /// An error ends the parse, so only success needs to restore the depth.
    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::TooLarge { why: format!("the template nests more than {MAX_DEPTH} levels deep") });
        }
        Ok(())
    }
}
