//! Tests of pages, feeds and the API.
