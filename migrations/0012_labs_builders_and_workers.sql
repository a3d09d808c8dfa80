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
