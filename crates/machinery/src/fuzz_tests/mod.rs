//! Fuzz targets for everything in this crate that reads a client's bytes.

mod decoders;
mod parsers;
