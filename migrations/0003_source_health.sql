-- How each source is doing. Only the process that holds its lease writes its row.
CREATE TABLE source_health (
    -- `sources.name`. It may hold a path or a user name, so pages show `name`.
    key text PRIMARY KEY,
    name text NOT NULL,
    kind text NOT NULL,
    interval_seconds bigint NOT NULL,
    -- When its poller last showed that it is alive.
    heartbeat_at timestamptz NOT NULL,
    -- The start and end of the last poll that succeeded. All that is older than the start has been read.
    current_to timestamptz,
    succeeded_at timestamptz,
    -- NULL once backfill is through.
    backfilled_to timestamptz,
    -- Each is NULL once its side has succeeded again.
    live_error text,
    backfill_error text,
    failed_at timestamptz,
    errors bigint NOT NULL DEFAULT 0
);
