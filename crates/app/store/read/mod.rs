//! What the pages, feeds and API read.
