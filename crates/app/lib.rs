//! botwatch
