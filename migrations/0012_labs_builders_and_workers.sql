-- Builds -------------------------------------------------------------------------------------

ALTER TABLE builds
    -- Why a void build has no result: a `botwatch_domain::NoResult`. Earlier releases did not keep it.
    ADD no_result text,
    -- Its master did not show its buildset, so a patch or a rebuild would have gone unnoticed.
    ADD lacks_buildset boolean NOT NULL DEFAULT false;

-- Changes ------------------------------------------------------------------------------------

-- The positions of a master's changes that could not be read or stored. Each may be a commit on any branch.
CREATE TABLE missed_changes (
    master_id integer NOT NULL REFERENCES masters,
    position bigint NOT NULL,
    PRIMARY KEY (master_id, position)
);

-- The pull request whose merge brought the commit with it. `pr` has it too, where the message names none.
ALTER TABLE commits ADD came_with_pr integer;

-- The commits that a force-push dropped are moved to a row of `branches` of their own, which only the
-- builds of those commits have among their `codebases`.
ALTER TABLE changes
    -- When the master heard of the commit.
    ADD seen_at timestamptz,
    -- For a dropped commit: every row of `branches` whose commits a build of it has.
    ADD stands_on integer[];

-- Where a build stands among its master's changes. Someone who forces a build may name any branch,
-- so there the commit's own counts.
CREATE OR REPLACE FUNCTION place_of(builder integer, why text, built text[], on_branch text)
RETURNS TABLE ("position" bigint, codebases integer[], branch text)
LANGUAGE sql STABLE AS $$
    SELECT max(c.position), coalesce(array_agg(codebase ORDER BY nth, codebase), '{}'),
           coalesce(CASE WHEN why <> 'forced' THEN on_branch END, min(c.branch) FILTER (WHERE nth = 1), on_branch)
    FROM unnest(built) WITH ORDINALITY AS r (revision, nth),
         LATERAL (
             SELECT * FROM changes
             WHERE sha = revision COLLATE "C" AND master_id = (SELECT master_id FROM builders WHERE id = builder)
             ORDER BY side_branch(changes.branch) <> side_branch(on_branch), changes.position LIMIT 1) AS c,
         unnest(coalesce(c.stands_on, ARRAY[c.branch_id])) AS codebase
    WHERE NOT is_proposal(why)
$$;

-- Builders -----------------------------------------------------------------------------------

ALTER TABLE builders
    -- When its master was first seen to have it no longer in its configuration.
    ADD dropped_at timestamptz,
    -- Since when it is retired: dropped, or silent for too long while its master's other builders built.
    ADD retired_at timestamptz;

-- How it stands on each branch, if it builds several: a `store::summaries::BranchOverview` for each name.
ALTER TABLE builder_overviews ADD branches jsonb NOT NULL DEFAULT '{}';
INSERT INTO stale_builders (builder_id) SELECT id FROM builders;

-- Whether some builders have not recovered from an incident, and all of those builders are retired.
CREATE FUNCTION is_left_on_retired(incident bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT coalesce(bool_and((SELECT retired_at FROM builders WHERE id = builder_id) IS NOT NULL), false)
    FROM (SELECT builder_id, good_after FROM streaks WHERE incident_id = incident OFFSET 0) AS s
    WHERE good_after IS NULL
$$;

-- Workers ------------------------------------------------------------------------------------

-- `ingest::workers` explains how these decide `is_gone`.
ALTER TABLE workers
    DROP longest_away,
    ADD is_paused boolean NOT NULL DEFAULT false,
    ADD pause_reason text,
    -- The latest listing. NULL until the first listing by this release.
    ADD listed_at timestamptz,
    -- The first listing of its latest connection, and the last listing that showed it disconnected.
    ADD connected_since timestamptz,
    ADD last_away_at timestamptz,
    -- During its latest absence, a build had to wait for it.
    ADD is_awaited boolean NOT NULL DEFAULT false,
    -- It has been seen to connect in order to build.
    ADD is_latent boolean NOT NULL DEFAULT false;

-- Each time that a worker was found gone, or back. Feeds tell of these.
CREATE TABLE worker_events (
    worker text NOT NULL,
    at timestamptz NOT NULL,
    is_gone boolean NOT NULL
);
CREATE INDEX ON worker_events USING hash (worker);

-- The causes in a builder's window that one worker shows and the others do not.
CREATE TABLE lone_causes (
    builder_id integer NOT NULL,
    cause bigint NOT NULL,
    worker text NOT NULL,
    -- Its latest failure.
    failure_id bigint NOT NULL,
    -- When the build ended that set the worker apart, and the last build that showed the cause.
    found_at timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    builds integer NOT NULL,
    -- The builds of other workers, between its first failure and its last, that could have shown it.
    sibling_builds integer NOT NULL,
    PRIMARY KEY (builder_id, cause)
);
CREATE INDEX ON lone_causes USING hash (worker);
