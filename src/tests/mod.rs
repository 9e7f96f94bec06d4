//! Tests of OAM's kinds together with the server library.

mod fuzz_writes;
