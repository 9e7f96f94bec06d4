//! A Kubernetes aggregated API server for the Open Application Model.
#![allow(dead_code)]

mod machinery;
mod storage;
