-- What keeps the judge's work the same however long an incident or the history grows.

-- A row starts as news of some failures. The judge turns it into the span that the news bears on.
ALTER TABLE stale ADD news_from timestamptz;
DROP INDEX stale_until_idx;
CREATE INDEX ON stale (until) WHERE news_from IS NULL;
CREATE INDEX ON stale (until) WHERE news_from IS NOT NULL;
CREATE INDEX ON stale (cause);

-- A hash of all that the current verdicts on its failures rest on.
ALTER TABLE incidents ADD basis bigint NOT NULL DEFAULT 0;
DROP INDEX incidents_cause_last_at_idx;
CREATE INDEX ON incidents (cause, last_at, first_at);

-- Which of a cause's failures the judge need not load again. It can do without these rows.
CREATE TABLE abridgements (
    cause bigint PRIMARY KEY,
    -- A `botwatch_verdict::Abridgement`.
    detail jsonb NOT NULL
);

-- What the judge failed on and set aside. It tries again with the next news of the cause.
CREATE TABLE unjudged (
    cause bigint PRIMARY KEY,
    since timestamptz NOT NULL,
    until timestamptz NOT NULL,
    reason text NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- Widens a span of a cause's failures to hold the whole of every incident that it overlaps.
CREATE FUNCTION whole_incidents(wanted bigint, since timestamptz, until timestamptz)
RETURNS TABLE (first timestamptz, last timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT least(since, min(first_at)), greatest(until, max(last_at)) FROM incidents
    WHERE cause = wanted AND last_at >= since AND first_at <= until
$$;

-- Widens it by some time on either side, or by some incidents if that is less. Mail can be forged, so
-- the incidents that only mail tells of are not counted.
CREATE FUNCTION incidents_around(
    wanted bigint, since timestamptz, until timestamptz, back interval, ahead interval, earlier bigint, later bigint)
RETURNS TABLE (first timestamptz, last timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT whole.* FROM whole_incidents(wanted, since, until) AS own, LATERAL (
        SELECT coalesce((SELECT first_at FROM incidents
                         WHERE cause = wanted AND last_at < own.first AND last_at >= own.first - back AND NOT detail ? 'from_mail'
                         ORDER BY last_at DESC OFFSET earlier - 1 LIMIT 1), own.first - back) AS first,
               coalesce((SELECT last_at FROM incidents
                         WHERE cause = wanted AND last_at > own.last AND last_at <= own.last + ahead AND NOT detail ? 'from_mail'
                         ORDER BY last_at OFFSET later - 1 LIMIT 1), own.last + ahead) AS last OFFSET 0) AS wide,
    whole_incidents(wanted, wide.first, wide.last) AS whole
$$;

-- Some of its logs could not be fetched whole. The master's next word on it replaces it.
ALTER TABLE builds ADD is_partial boolean NOT NULL DEFAULT false;
CREATE INDEX ON builds (sort_at) WHERE is_partial;

-- It is past a limit, so not all of its failures are stored.
ALTER TABLE texts ADD is_cut boolean NOT NULL DEFAULT false;

-- Where very many failures begin in one build, they share its events' index entries.
DROP INDEX events_failed_in_idx;
CREATE INDEX ON events (failed_in, cause);

-- A build of the builder's whose foremost failures are to be picked again, and its incidents folded.
ALTER TABLE stale_builders ADD build_id bigint;

-- Of a build with many failures: those that pages show, and those that its builder's summary counts.
CREATE TABLE foremost_failures (
    build_id bigint NOT NULL,
    failure_id bigint NOT NULL,
    -- How many of the build's failures have its cause.
    of_cause integer NOT NULL,
    is_shown boolean NOT NULL,
    is_summed boolean NOT NULL,
    PRIMARY KEY (build_id, failure_id)
);

-- Those of a build or, where none have been picked, all of its failures, with no `of_cause`.
CREATE FUNCTION foremost(build bigint, to_sum boolean) RETURNS TABLE (
    id bigint, cause bigint, signature bigint, kind text, title text, test text, log_ordinal integer, text_key bigint, of_cause integer)
LANGUAGE sql STABLE AS $$
    SELECT id, cause, signature, kind, title, test, log_ordinal, text_key, NULL::integer FROM failures
    WHERE build_id = build AND (SELECT true FROM foremost_failures WHERE build_id = build LIMIT 1) IS NULL
    UNION ALL
    SELECT f.*, picked.of_cause FROM foremost_failures AS picked, LATERAL (
        SELECT id, cause, signature, kind, title, test, log_ordinal, text_key FROM failures WHERE id = failure_id OFFSET 0) AS f
    WHERE build_id = build AND CASE WHEN to_sum THEN is_summed ELSE is_shown END
$$;
INSERT INTO stale_builders (builder_id, build_id) SELECT builder_id, id FROM builds WHERE outcome = 'failed' AND failures >= 30;

-- A latent worker connects only to build. How long a worker has been away before tells when it is overdue.
ALTER TABLE workers ADD away_since timestamptz, ADD longest_away interval NOT NULL DEFAULT '0';

-- For a walk in the order of time. The planner takes a plain `=` to leave almost no builds, and would
-- then sort a builder's whole history to find the next one.
CREATE FUNCTION is_on(branch text, side text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN coalesce(side_branch(branch) = side, false);

-- The builds that the engine can see from `seeds`, some of them twice.
--
-- From a build on a branch it looks both ways, in time and in the order of code, for `reach` builds or
-- to a pass. An earlier pass counts only if it was known in time, and a later one takes with it the
-- builds that started while it ran. From a pull request's build it sees the others of that version.
CREATE OR REPLACE FUNCTION builds_around(seeds bigint[], reach bigint) RETURNS TABLE (id bigint)
LANGUAGE sql STABLE AS $$
    WITH seed AS MATERIALIZED (
        SELECT builder_id, side_branch(branch) AS side, purpose, position, sort_at, pr, revision,
               known_at(sort_at, finished_at - started_at) AS known,
               -- A build that only the bot's comment tells of bears on the one before it alone.
               CASE WHEN confirmed OR pr IS NULL THEN reach ELSE 1 END AS reach
        FROM builds WHERE builds.id = ANY(seeds)),
    in_time AS MATERIALIZED (
        SELECT builder_id, side, unnest(range_agg(tstzrange(since, until, '[]'))) AS span
        FROM (SELECT builder_id, side, min(sort_at) AS first, max(sort_at) AS last, min(known) AS known, max(seed.reach) AS reach
              FROM seed WHERE NOT is_proposal(purpose) GROUP BY builder_id, side, date_trunc('day', sort_at)) AS s,
        LATERAL (SELECT
            coalesce(
                (SELECT sort_at FROM (
                     SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at < first AND is_on(branch, side)
                     AND NOT is_proposal(purpose) ORDER BY sort_at DESC LIMIT s.reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced' AND known_at(sort_at, finished_at - started_at) <= known LIMIT 1),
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
                     SELECT * FROM builds WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position < first
                     ORDER BY position DESC LIMIT reach) AS b
                 WHERE outcome = 'passed' AND known_at(sort_at, finished_at - started_at) <= known LIMIT 1),
                (SELECT position FROM builds WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position < first
                 ORDER BY position DESC OFFSET reach LIMIT 1),
                0) AS since,
            coalesce(
                (SELECT position FROM (
                     SELECT * FROM builds WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position > last
                     ORDER BY position LIMIT reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced' LIMIT 1),
                (SELECT position FROM builds WHERE builder_id = s.builder_id AND side_branch(branch) = side AND position > last
                 ORDER BY position OFFSET reach LIMIT 1),
                9e18::bigint) AS until OFFSET 0) AS ends
        GROUP BY builder_id, side)
    SELECT unnest(seeds)
    UNION ALL SELECT b.id FROM in_time AS s, LATERAL (
        SELECT builds.id FROM builds WHERE builder_id = s.builder_id AND sort_at BETWEEN lower(span) AND upper(span)
        AND is_on(branch, side) AND NOT is_proposal(purpose) AND (purpose <> 'forced' OR position IS NULL) OFFSET 0) AS b
    UNION ALL SELECT b.id FROM in_code AS s, LATERAL (
        SELECT builds.id FROM builds WHERE builder_id = s.builder_id AND side_branch(branch) = side
        AND position >= lower(span) AND position < upper(span) OFFSET 0) AS b
    UNION ALL SELECT b.id FROM seed AS s, LATERAL (
        SELECT builds.id FROM builds WHERE pr = s.pr AND (builder_id, purpose, revision) = (s.builder_id, 'pull', s.revision) OFFSET 0) AS b
    WHERE s.purpose = 'pull'
$$;
