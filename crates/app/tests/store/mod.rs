//! What the compiler cannot check of the SQL.

mod plans;
mod rows;
mod rules;
