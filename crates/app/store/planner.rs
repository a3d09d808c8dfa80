//! How Postgres is kept to the plans that the queries were written for.
//!
//! Every query reads a bounded run of an index, however long the history is. Postgres would not
//! always choose that plan. It keeps the plan of a prepared statement, and it may have made that
//! plan while the tables were empty or had no statistics, when reading a whole table looks cheapest.
//! One import later, the same plan reads millions of rows. Two devices prevent that.
//!
//! **Settings.** Each connection turns off the kinds of plan that read whole tables.
//!
//! **Fences.** `LATERAL (SELECT ... WHERE key = outer.key OFFSET 0)` looks rows up once for each
//! outer row. `OFFSET 0` skips nothing, but Postgres does not merge a subquery that has it into
//! the query around it. Without it, the planner may turn the lookups into a join that walks a whole
//! index, or use a filter of the outer query to choose a worse index. `LIMIT` is a fence too.
//!
//! `tests/store/plans.rs` plans every query on empty tables, and fails if one would read all of a
//! table that grows with history.

/// For every connection. Compiling a query takes longer than running any of ours.
pub const SETTINGS: &str = "SET jit = off; SET enable_seqscan = off";

/// Also for the connections of pages, whose queries are each a few lookups. They are planned once
/// and not at each call, join only by lookup, and start no workers.
pub const PAGE_SETTINGS: &str = "
    SET plan_cache_mode = force_generic_plan;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET enable_memoize = off;
    SET max_parallel_workers_per_gather = 0";
