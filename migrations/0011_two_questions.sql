-- What the engine needs to answer with probabilities, and a store that holds a long streak's middle as one row.
-- The engine's rules have a new version, so the first start judges every failure again and fills the new columns.

-- Verdicts -----------------------------------------------------------------------------------

DROP TABLE abridgements;

-- The verdicts on failures that are not among `repeats`. The judge loads only these failures, and the news.
ALTER TABLE verdicts RENAME TO own_verdicts;
ALTER TABLE own_verdicts
    -- As in `failures`.
    ADD cause bigint NOT NULL DEFAULT 0,
    ADD at timestamptz NOT NULL DEFAULT 'epoch',
    -- The failure began in this build.
    ADD is_new boolean NOT NULL DEFAULT true;
CREATE INDEX ON own_verdicts (cause, at);

-- A judgement that many failures of one build have. Each of their rows names it, and has no copy of its own.
CREATE TABLE shared_judgements (
    build_id bigint REFERENCES builds ON DELETE CASCADE,
    digest bigint,
    judgement json NOT NULL,
    PRIMARY KEY (build_id, digest)
);
ALTER TABLE own_verdicts ALTER judgement DROP NOT NULL, ADD shared_digest bigint;

-- Builds in a row, in the middle of a long streak, whose failures with one cause all have one verdict.
CREATE TABLE repeats (
    incident_id bigint NOT NULL REFERENCES incidents ON DELETE CASCADE,
    cause bigint NOT NULL,
    builder_id integer NOT NULL,
    -- '' for the main one.
    branch text NOT NULL,
    -- The first and last `failures.at`.
    since timestamptz NOT NULL,
    until timestamptz NOT NULL,
    builds integer NOT NULL,
    -- The streak's builds on either side, which have verdicts of their own.
    after_build bigint NOT NULL,
    before_build bigint NOT NULL,
    -- As in `own_verdicts`.
    label text NOT NULL,
    first_label text NOT NULL,
    judgement json NOT NULL,
    changed_at timestamptz
);
CREATE INDEX ON repeats (incident_id);
CREATE INDEX ON repeats (cause, builder_id, until);

-- The verdict on each failure that has been judged.
CREATE VIEW verdicts AS
SELECT f.id AS failure_id, verdict.*
FROM failures AS f, LATERAL (
    SELECT incident_id, label, first_label,
           coalesce(judgement, (
               SELECT judgement FROM shared_judgements WHERE (build_id, digest) = (f.build_id, shared_digest)
           )) AS judgement,
           changed_at, is_new
    FROM own_verdicts WHERE failure_id = f.id
    UNION ALL
    SELECT incident_id, label, first_label, judgement, changed_at, false
    FROM repeats AS r
    WHERE (r.cause, r.builder_id) = (f.cause, f.builder_id)
      AND r.until >= date_trunc('second', f.at) AND r.since <= f.at
      AND r.branch = (SELECT side_branch(branch) FROM builds WHERE id = f.build_id AND NOT is_proposal(purpose))
    LIMIT 1) AS verdict;

ALTER TABLE incidents
    DROP basis,
    -- A `botwatch_verdict::Trial`, if its first verdict can be scored.
    ADD trial jsonb;
CREATE INDEX ON incidents (last_at);

-- The judge works from old to new, because a lab's past gives the odds for what comes later.
DROP INDEX stale_until_idx1;
CREATE INDEX ON stale (since) WHERE news_from IS NOT NULL;

-- Lessons ------------------------------------------------------------------------------------

-- Lessons have a new form, and no longer belong to a builder.
TRUNCATE lessons;
ALTER TABLE lessons DROP builder_id;

-- How often files change ---------------------------------------------------------------------

-- For each of the commit's files: how many of the changes just before it, on its branch, have that file too.
-- It is empty if none of them has any.
ALTER TABLE changes ADD recent_edits smallint[] NOT NULL DEFAULT '{}';

-- Counts the recent edits of a span of a master's changes, and of the `recent` changes that follow the span.
-- Returns the last position whose counts changed.
CREATE FUNCTION count_recent_edits(master integer, first bigint, last bigint, recent bigint) RETURNS bigint
LANGUAGE sql AS $$
    WITH edits AS (
        SELECT position, nth, count(*) OVER earlier AS edits
        FROM changes,
        LATERAL (SELECT files FROM commits WHERE sha = changes.sha OFFSET 0) AS commit,
        unnest(files) WITH ORDINALITY AS changed (file, nth)
        WHERE master_id = master AND position BETWEEN first - recent AND last + recent
        WINDOW earlier AS (
            PARTITION BY branch_id, file COLLATE "C" ORDER BY position RANGE BETWEEN recent PRECEDING AND 1 PRECEDING)),
    counted AS MATERIALIZED (
        SELECT position, CASE WHEN max(edits) > 0 THEN array_agg(edits::smallint ORDER BY nth) ELSE '{}' END AS counts
        FROM edits WHERE position >= first GROUP BY position),
    updated AS (
        UPDATE changes SET recent_edits = counts
        FROM counted, LATERAL (
            SELECT ctid FROM changes
            WHERE (master_id, position) = (master, counted.position) AND recent_edits <> counts OFFSET 0) AS found
        WHERE changes.ctid = found.ctid
        RETURNING counted.position)
    SELECT max(position) FROM updated
$$;
SELECT count_recent_edits(master_id, min(position), max(position), 100) FROM changes GROUP BY master_id;

-- The judge takes the causes of one time in order.
DROP INDEX stale_since_idx, stale_until_idx;
CREATE INDEX ON stale (since, cause) WHERE news_from IS NOT NULL;
CREATE INDEX ON stale (until DESC, cause) WHERE news_from IS NULL;
