//! Starts and shares a private Postgres cluster.
