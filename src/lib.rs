//! A Kubernetes aggregated API server for the Open Application Model.
#![allow(dead_code)]

mod machinery;
mod oam;
mod registry;
mod storage;
