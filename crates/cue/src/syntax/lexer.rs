//! Splits a template into tokens, and supplies the commas that line ends stand for.

use super::comments::Comments;
use super::literal::{self, Piece, Quote, before};
use crate::Error;

const MAX_TOKENS: usize = 200_000;
/// The `#` of a string's delimiter are compared at every escape, so their number is limited.
const MAX_HASHES: usize = 64;
/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 32] = [
    "_|_", "...", "&&", "||", "==", "!=", "<=", ">=", "=~", "!~", "{", "}", "[", "]", "(", ")", ":", ",", ".", "?",
    "!", "|", "&", "*", "=", "<", ">", "+", "-", "/", ";", "@",
];

#[derive(Clone, Copy, PartialEq)]
pub enum TokenKind<'a> {
    /// An identifier or a keyword.
    Word(&'a str),
    Symbol(&'static str),
    Number(&'a str),
    /// A whole string as it is written between its quotes.
    String(Quote<'a>, &'a str),
    /// A string up to its first interpolation.
    StringStart(Quote<'a>, &'a str),
    StringMiddle(&'a str),
    StringEnd(&'a str),
    End,
}

pub struct Token<'a> {
    pub kind: TokenKind<'a>,
    pub offset: usize,
    pub end: usize,
    pub line: usize,
}

struct Lexer<'a> {
    source: &'a str,
    rest: &'a str,
    line: usize,
    tokens: Vec<Token<'a>>,
    comments: Comments<'a>,
    /// There is one entry for each open parenthesis, with the string that it interrupts.
    parentheses: Vec<Option<Quote<'a>>>,
}

/// Returns the tokens, of which the last is `End`, and the comments.
pub fn tokenize(source: &str) -> Result<(Vec<Token<'_>>, Comments<'_>), Error> {
    let rest = source.trim_start_matches('\u{feff}');
    let mut lexer =
        Lexer { source, rest, line: 1, tokens: Vec::new(), comments: Comments::default(), parentheses: Vec::new() };
    while lexer.tokens.last().is_none_or(|token| token.kind != TokenKind::End) {
        if lexer.tokens.len() > MAX_TOKENS {
            return Err(Error::TooLarge { why: format!("the template has more than {MAX_TOKENS} tokens") });
        }
        lexer.skip_space();
        let offset = lexer.offset();
        let line = lexer.line;
        let start = lexer.rest;
        let kind = lexer.token()?;
        lexer.line += before(start, lexer.rest).matches('\n').count();
        lexer.tokens.push(Token { kind, offset, end: lexer.offset(), line });
    }
    Ok((lexer.tokens, lexer.comments))
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

impl<'a> Lexer<'a> {
    fn offset(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    fn error(&self, why: impl Into<String>) -> Error {
        Error::syntax(self.source, self.offset(), why)
    }

    fn skip_space(&mut self) {
        let offset = self.offset();
        let line = self.line;
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
            if let Some(comment) = self.rest.strip_prefix("//") {
                let text = comment.split('\n').next().unwrap_or_default();
                self.comments.add(self.line, text, self.line > line || self.tokens.is_empty());
                self.rest = comment.strip_prefix(text).unwrap_or_default();
            }
            let Some(rest) = self.rest.strip_prefix('\n') else { break };
            self.rest = rest;
            self.line += 1;
        }
        let may_end = self.tokens.last().is_some_and(|token| match token.kind {
            TokenKind::Symbol(symbol) => matches!(symbol, ")" | "]" | "}" | "_|_" | "..." | "?"),
            TokenKind::StringStart(..) | TokenKind::StringMiddle(_) => false,
            _ => true,
        });
        if may_end && self.line > line && !self.rest.starts_with([',', ':']) {
            self.tokens.push(Token { kind: TokenKind::Symbol(","), offset, end: offset, line });
        }
    }

    fn token(&mut self) -> Result<TokenKind<'a>, Error> {
        let Some(first) = self.rest.chars().next() else { return Ok(TokenKind::End) };
        if self.rest.strip_prefix('.').unwrap_or(self.rest).starts_with(|digit: char| digit.is_ascii_digit()) {
            let (_, rest) = literal::number(self.rest);
            let written = before(self.rest, rest);
            self.rest = rest;
            return Ok(TokenKind::Number(written));
        }
        if self.rest.bytes().take_while(|byte| *byte == b'#').nth(MAX_HASHES).is_some() {
            return Err(Error::TooLarge { why: format!("the template has more than {MAX_HASHES} `#` in a row") });
        }
        if let Some((quote, text)) = Quote::open(self.rest) {
            if quote.is_multiline() && !text.starts_with(['\r', '\n']) {
                return Err(self.error("expected a new line after the opening quotes"));
            }
            let Piece { written, is_last, .. } = self.string(quote, text)?;
            return Ok(if is_last {
                TokenKind::String(quote, written)
            } else {
                TokenKind::StringStart(quote, written)
            });
        }
        if let Some((symbol, rest)) = SYMBOLS.iter().find_map(|each| Some((*each, self.rest.strip_prefix(each)?))) {
            match symbol {
                "(" => self.parentheses.push(None),
                ")" => {
                    if let Some(quote) = self.parentheses.pop().flatten() {
                        let Piece { written, is_last, .. } = self.string(quote, rest)?;
                        return Ok(if is_last {
                            TokenKind::StringEnd(written)
                        } else {
                            TokenKind::StringMiddle(written)
                        });
                    }
                }
                _ => {}
            }
            // An attribute's name need not be an identifier.
            self.rest = if symbol == "@" { rest.trim_start_matches(is_word_letter) } else { rest };
            return Ok(TokenKind::Symbol(symbol));
        }
        let rest = self.rest.trim_start_matches('_').trim_start_matches('#').trim_start_matches(is_word_letter);
        let word = Some(before(self.rest, rest)).filter(|word| !word.is_empty());
        let word = word.ok_or_else(|| self.error(format!("the character {first:?} has no meaning here")))?;
        self.rest = rest;
        Ok(TokenKind::Word(word))
    }

    fn string(&mut self, quote: Quote<'a>, text: &'a str) -> Result<Piece<'a>, Error> {
        let piece = quote.scan(text).map_err(|why| self.error(why.to_string()))?;
        self.rest = piece.rest;
        if !piece.is_last {
            self.parentheses.push(Some(quote));
        }
        Ok(piece)
    }
}
