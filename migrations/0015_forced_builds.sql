-- The builds that botwatch has asked a master for. A row is stored before the master is asked, so that a process
-- that is killed in between never asks twice.
CREATE TABLE forced_builds (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    builder_id integer NOT NULL REFERENCES builders,
    revision text COLLATE "C" NOT NULL,
    -- The incident that it is for: a cause, and a build of this builder that showed the cause.
    cause bigint NOT NULL,
    failed_in bigint NOT NULL REFERENCES builds ON DELETE CASCADE,
    asked_at timestamptz NOT NULL DEFAULT now(),
    -- The builder's highest build number then. The result has a higher number, whatever the clocks say.
    after_number bigint NOT NULL,
    -- The master's id for the request, unless its answer was lost.
    request_id bigint,
    -- When the master was last seen to have the request waiting or running.
    pending_at timestamptz NOT NULL DEFAULT now(),
    refusal text,
    result_id bigint REFERENCES builds ON DELETE SET NULL,
    is_outstanding boolean NOT NULL DEFAULT true
);
CREATE UNIQUE INDEX ON forced_builds (builder_id) WHERE is_outstanding;
CREATE INDEX ON forced_builds (asked_at);
CREATE INDEX ON forced_builds (builder_id, revision);
CREATE INDEX ON forced_builds (failed_in);
CREATE INDEX ON forced_builds (result_id) WHERE result_id IS NOT NULL;

-- The builds that the engine can see from `seeds`, some of them twice.
--
-- From a build on a branch it looks both ways, in time and in the order of code, for `reach` builds or to a pass.
-- A forced pass may be luck, so the engine looks past it. An earlier pass counts only if it was known in time, and
-- a later pass takes with it the builds that started while it ran. From a pull request's build the engine sees the
-- other builds of that version.
CREATE OR REPLACE FUNCTION builds_around(seeds bigint[], reach bigint) RETURNS TABLE (id bigint)
LANGUAGE sql STABLE AS $$
    WITH seed AS MATERIALIZED (
        SELECT builder_id, side_branch(branch) AS side, purpose, position, sort_at, pr, revision,
               known_at(sort_at, finished_at - started_at) AS known,
               -- A build that only the bot's comment tells of bears on the build before it alone.
               CASE WHEN confirmed OR pr IS NULL THEN reach ELSE 1 END AS reach
        FROM builds WHERE builds.id = ANY(seeds)),
    in_time AS MATERIALIZED (
        SELECT builder_id, side, unnest(range_agg(tstzrange(since, until, '[]'))) AS span
        FROM (SELECT builder_id, side, min(sort_at) AS first, max(sort_at) AS last, min(known) AS known,
                     max(seed.reach) AS reach
              FROM seed WHERE NOT is_proposal(purpose) GROUP BY builder_id, side, date_trunc('day', sort_at)) AS s,
        LATERAL (SELECT
            coalesce(
                (SELECT sort_at FROM (
                     SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at < first AND is_on(branch, side)
                     AND NOT is_proposal(purpose) ORDER BY sort_at DESC LIMIT s.reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced'
                 AND known_at(sort_at, finished_at - started_at) <= known LIMIT 1),
                (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at < first AND is_on(branch, side)
                 AND NOT is_proposal(purpose) AND NOT refuted ORDER BY sort_at DESC OFFSET s.reach - 1 LIMIT 1),
                '-infinity') AS since,
            coalesce(
                (SELECT known_at(sort_at, finished_at - started_at) FROM (
                     SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at > last AND is_on(branch, side)
                     AND NOT is_proposal(purpose) ORDER BY sort_at LIMIT s.reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced' LIMIT 1),
                (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at > last AND is_on(branch, side)
                 AND NOT is_proposal(purpose) AND NOT refuted ORDER BY sort_at OFFSET s.reach - 1 LIMIT 1),
                'infinity') AS until OFFSET 0) AS ends
        GROUP BY builder_id, side),
    in_code AS MATERIALIZED (
        SELECT builder_id, side, unnest(range_agg(int8range(since, until, '[]'))) AS span
        FROM (SELECT builder_id, side, min(position) AS first, max(position) AS last, min(known) AS known
              FROM seed WHERE position IS NOT NULL GROUP BY builder_id, side, position / 64) AS s,
        LATERAL (SELECT
            coalesce(
                (SELECT position FROM (
                     SELECT * FROM builds
                     WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position < first
                     ORDER BY position DESC LIMIT reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced'
                 AND known_at(sort_at, finished_at - started_at) <= known LIMIT 1),
                (SELECT position FROM builds
                 WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position < first
                 ORDER BY position DESC OFFSET reach LIMIT 1),
                0) AS since,
            coalesce(
                (SELECT position FROM (
                     SELECT * FROM builds
                     WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position > last
                     ORDER BY position LIMIT reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced' LIMIT 1),
                (SELECT position FROM builds
                 WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position > last
                 ORDER BY position OFFSET reach LIMIT 1),
                9e18::bigint) AS until OFFSET 0) AS ends
        GROUP BY builder_id, side)
    SELECT unnest(seeds)
    UNION ALL SELECT b.id FROM in_time AS s, LATERAL (
        SELECT builds.id FROM builds WHERE builder_id = s.builder_id AND sort_at BETWEEN lower(span) AND upper(span)
        AND is_on(branch, side) AND NOT is_proposal(purpose) AND (purpose <> 'forced' OR position IS NULL)
        OFFSET 0) AS b
    UNION ALL SELECT b.id FROM in_code AS s, LATERAL (
        SELECT builds.id FROM builds WHERE builder_id = s.builder_id AND side_branch(branch) = side
        AND position >= lower(span) AND position < upper(span) OFFSET 0) AS b
    UNION ALL SELECT b.id FROM seed AS s, LATERAL (
        SELECT builds.id FROM builds
        WHERE pr = s.pr AND (builder_id, purpose, revision) = (s.builder_id, 'pull', s.revision) OFFSET 0) AS b
    WHERE s.purpose = 'pull'
$$;
