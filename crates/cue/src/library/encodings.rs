//! The packages for base64, hexadecimal and hashes.

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::{Call, Function, INT, Package, Parameter, STRING, TEXT, function};
use crate::eval::{Kinds, Outcome, Term};

/// The only encoding that CUE's base64 functions take is null, which means the standard one.
const ENCODING: Parameter = Parameter::Concrete(Kinds::NULL);
/// Go ignores the unused bits of the last character.
const STANDARD: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

const fn package(path: &'static str, functions: &'static [Function], unsupported: &'static str) -> Package {
    Package { path, functions, constants: &[], unsupported }
}

pub const BASE64: Package = package(
    "encoding/base64",
    &[
        function("base64.Encode", &[ENCODING, TEXT], |call| call.new_string(STANDARD.encode(call.bytes(1)))),
        function("base64.Decode", &[ENCODING, STRING], |call| {
            let decoded = STANDARD.decode(call.string(1).replace(['\r', '\n'], ""));
            call.new_bytes(decoded.map_err(|_| call.refuse("the text is not base64"))?)
        }),
        function("base64.EncodedLen", &[ENCODING, INT], |call| call.new_int((i128::from(call.int(1)?) + 2) / 3 * 4)),
        function("base64.DecodedLen", &[ENCODING, INT], |call| call.new_int(call.int(1)? / 4 * 3)),
    ],
    "",
);

pub const HEX: Package = package(
    "encoding/hex",
    &[
        function("hex.Encode", &[TEXT], |call| {
            call.new_string(call.bytes(0).iter().map(|byte| format!("{byte:02x}")).collect())
        }),
        function("hex.Decode", &[STRING], decode_hex),
        function("hex.EncodedLen", &[INT], |call| call.new_int(i128::from(call.int(0)?) * 2)),
        function("hex.DecodedLen", &[INT], |call| call.new_int(call.int(0)? / 2)),
    ],
    "Dump",
);

pub const MD5: Package = package(
    "crypto/md5",
    &[function("md5.Sum", &[TEXT], |call| call.new_bytes(md5::compute(call.bytes(0)).to_vec()))],
    "Size BlockSize",
);

pub const SHA1: Package = package(
    "crypto/sha1",
    &[function("sha1.Sum", &[TEXT], |call| hash(call, &digest::SHA1_FOR_LEGACY_USE_ONLY))],
    "Size BlockSize",
);

pub const SHA256: Package = package(
    "crypto/sha256",
    &[
        function("sha256.Sum256", &[TEXT], |call| hash(call, &digest::SHA256)),
        function("sha256.Sum224", &[TEXT], |call| hash(call, &digest::SHA224)),
    ],
    "Size Size224 BlockSize",
);

pub const SHA512: Package = package(
    "crypto/sha512",
    &[
        function("sha512.Sum512", &[TEXT], |call| hash(call, &digest::SHA512)),
        function("sha512.Sum384", &[TEXT], |call| hash(call, &digest::SHA384)),
        function("sha512.Sum512_256", &[TEXT], |call| hash(call, &digest::SHA512_256)),
    ],
    "Size Size224 Size256 Size384 BlockSize Sum512_224",
);

pub const HMAC: Package = Package {
    constants: &[
        ("SHA1", r#""SHA1""#),
        ("SHA256", r#""SHA256""#),
        ("SHA384", r#""SHA384""#),
        ("SHA512", r#""SHA512""#),
    ],
    ..package("crypto/hmac", &[function("hmac.Sign", &[STRING, TEXT, TEXT], sign)], "MD5 SHA224 SHA512_224 SHA512_256")
};

fn decode_hex<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| u8::try_from(digit(pair.first()?)? * 16 + digit(pair.get(1)?)?).ok();
    let decoded: Option<Vec<u8>> = call.bytes(0).chunks(2).map(byte).collect();
    call.new_bytes(decoded.ok_or_else(|| call.refuse("the text is not hexadecimal"))?)
}

fn hash<'a>(call: &Call<'a, '_>, algorithm: &'static digest::Algorithm) -> Outcome<'a, Term<'a>> {
    call.new_bytes(digest::digest(algorithm, call.bytes(0)).as_ref().to_vec())
}

fn sign<'a>(call: &Call<'a, '_>) -> Outcome<'a, Term<'a>> {
    let algorithm = match call.string(0) {
        "SHA1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        "SHA256" => hmac::HMAC_SHA256,
        "SHA384" => hmac::HMAC_SHA384,
        "SHA512" => hmac::HMAC_SHA512,
        _ => return Err(call.unsupported("this hash in hmac.Sign")),
    };
    call.new_bytes(hmac::sign(&hmac::Key::new(algorithm, call.bytes(1)), call.bytes(2)).as_ref().to_vec())
}
