//! The engine alone, on histories that are drawn as text. See [`sketch`] for how to read them.

mod blame;
mod deciding;
mod disabled;
mod evidence;
mod incidents;
mod learning;
mod outside;
mod sketch;
mod surroundings;
mod traps;
