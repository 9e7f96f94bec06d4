//! CUE's basic types, for the evaluator and the schema translator.

use std::fmt;

/// A set of CUE's basic types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const NULL: Kinds = Kinds(1);
    pub const BOOL: Kinds = Kinds(2);
    pub const INT: Kinds = Kinds(4);
    pub const FLOAT: Kinds = Kinds(8);
    pub const STRING: Kinds = Kinds(16);
    pub const BYTES: Kinds = Kinds(32);
    pub const LIST: Kinds = Kinds(64);
    pub const STRUCT: Kinds = Kinds(128);
    pub const NUMBER: Kinds = Kinds::INT.or(Kinds::FLOAT);
    pub const TEXT: Kinds = Kinds::STRING.or(Kinds::BYTES);
    pub const CONTAINER: Kinds = Kinds::LIST.or(Kinds::STRUCT);
    pub const ALL: Kinds = Kinds(u8::MAX);
    /// The types that a JSON value can have.
    pub const JSON: Kinds = Kinds::ALL.without(Kinds::BYTES);

    pub const fn or(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    pub const fn and(self, other: Kinds) -> Kinds {
        Kinds(self.0 & other.0)
    }

    pub const fn without(self, other: Kinds) -> Kinds {
        Kinds(self.0 & !other.0)
    }

    pub fn overlaps(self, other: Kinds) -> bool {
        self.and(other) != Kinds::NONE
    }
}

impl Default for Kinds {
    fn default() -> Self {
        Kinds::ALL
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [(Kinds, &str); 10] = [
            (Kinds::ALL, "_"),
            (Kinds::NULL, "null"),
            (Kinds::BOOL, "bool"),
            (Kinds::NUMBER, "number"),
            (Kinds::INT, "int"),
            (Kinds::FLOAT, "float"),
            (Kinds::STRING, "string"),
            (Kinds::BYTES, "bytes"),
            (Kinds::LIST, "list"),
            (Kinds::STRUCT, "struct"),
        ];
        let mut left = *self;
        let mut names = Vec::new();
        for (kinds, name) in NAMES {
            if left.and(kinds) == kinds {
                left = left.without(kinds);
                names.push(name);
            }
        }
        out.write_str(&names.join(" | "))
    }
}
