-- What feeds have told, and what lists are filtered by.

-- A cause's start and end on a builder, by the builds that were first to show them. Feed items are named
-- after these, so a row outlives the streak that it was made for, and never changes its `failed_in`.
CREATE TABLE events (
    -- The order in which they were told.
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cause bigint NOT NULL,
    failed_in bigint NOT NULL,
    recovered_in bigint
);
CREATE INDEX ON events (failed_in);

-- 0.1.0 named its items after each streak's own ends.
INSERT INTO events (cause, failed_in, recovered_in)
SELECT cause, first_build, good_after FROM streaks JOIN incidents AS i ON i.id = incident_id JOIN builders AS r ON r.id = builder_id
ORDER BY began_at, slug;
-- NULL where the known history begins in the midst of the streak, so that its start is no news.
ALTER TABLE streaks ADD event_id bigint;
UPDATE streaks AS s SET event_id = e.id FROM incidents AS i, events AS e
WHERE i.id = s.incident_id AND (e.cause, e.failed_in) = (i.cause, s.first_build);
CREATE INDEX ON streaks (builder_id, began_at) WHERE good_after IS NULL;

ALTER TABLE incidents
    -- '' for the main one.
    ADD branch text NOT NULL DEFAULT '',
    ADD builder_ids integer[] NOT NULL DEFAULT '{}';
UPDATE incidents SET builder_ids = ARRAY(SELECT DISTINCT builder_id FROM streaks WHERE incident_id = id ORDER BY 1);

-- A builder's state on each branch of its window. The main one is ''.
ALTER TABLE builder_summaries ADD states jsonb NOT NULL DEFAULT '{}';

-- Each failure in a builder's window that was judged flaky.
CREATE TABLE builder_flakes (
    builder_id integer NOT NULL,
    cause bigint NOT NULL,
    at timestamptz NOT NULL,
    branch text NOT NULL,
    -- The pull request that the bot blamed.
    pr integer
);
CREATE INDEX ON builder_flakes (builder_id);
CREATE INDEX ON builder_flakes (cause);

-- The start of the days that flakes are counted over. They end with the newest build.
CREATE FUNCTION flakes_since(days integer) RETURNS timestamptz
    LANGUAGE sql STABLE
    RETURN (SELECT coalesce(date_trunc('day', max(last_at)) - make_interval(days => days - 1), 'epoch')
            FROM builder_summaries WHERE last_at <= now());

-- Causes, summed over builders. NULL stands for all builders, or all branches. An undated flake always counts.
CREATE FUNCTION sum_causes(causes bigint[], since timestamptz, on_builders integer[], on_branches text[])
RETURNS TABLE (cause bigint, failure_id bigint, last_at timestamptz, builders integer, flakes integer, blamed integer, runs integer, hits integer)
LANGUAGE sql STABLE AS $$
    SELECT wanted.cause, c.failure_id, c.last_at, c.builders, f.flakes, f.blamed, c.runs, c.hits FROM unnest(causes) AS wanted (cause),
    LATERAL (SELECT (array_agg(b.failure_id ORDER BY b.flakes > 0 DESC, b.last_at DESC, (SELECT slug FROM builders WHERE id = builder_id)))[1] AS failure_id,
                    max(b.last_at) AS last_at, count(*)::integer AS builders, sum(b.runs)::integer AS runs, sum(b.hits)::integer AS hits
             FROM builder_causes AS b WHERE b.cause = wanted.cause AND (builder_id = ANY(on_builders)) IS NOT FALSE) AS c,
    LATERAL (SELECT count(*)::integer AS flakes, count(DISTINCT pr)::integer AS blamed FROM builder_flakes AS b
             WHERE b.cause = wanted.cause AND (at >= since OR at = 'epoch')
               AND (builder_id = ANY(on_builders) AND branch = ANY(on_branches)) IS NOT FALSE) AS f
    WHERE c.builders > 0
$$;
ALTER TABLE cause_summaries ADD since timestamptz NOT NULL DEFAULT 'epoch';
CREATE INDEX ON cause_summaries (since) WHERE flakes > 0;

-- For the date of the newest thing known, which a reply's link is pinned to.
CREATE INDEX ON commits (landed_at);

-- For a failed build: the command that configured it, or another of its builder's that day.
ALTER TABLE builds ADD configure text;
