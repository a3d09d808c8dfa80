-- A build has a place and a purpose. Tests compare the rules that Rust has too with `botwatch_domain`.

-- Branches -----------------------------------------------------------------------------------

-- A branch's name, or '' for the main one.
CREATE FUNCTION side_branch(name text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN name IN ('main', 'master', 'trunk', 'default') THEN '' ELSE coalesce(name, '') END;

-- Whether a commit to some projects can change what a builder finds that watches others.
CREATE FUNCTION bears_on_build(watched text[], changed text[], separate text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN starts_build(watched, changed) OR NOT changed <@ separate;

-- A branch of one repository, as one master saw it.
CREATE TABLE branches (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    master_id integer NOT NULL REFERENCES masters,
    repo text NOT NULL,
    -- '' for the main one.
    name text NOT NULL,
    UNIQUE (master_id, repo, name)
);

-- The versions of pull requests that a master saw before they were merged.
CREATE TABLE proposals (
    master_id integer NOT NULL REFERENCES masters,
    -- As in `changes`. A later version has a greater one.
    position bigint NOT NULL,
    repo text NOT NULL,
    pr integer NOT NULL,
    sha text COLLATE "C" NOT NULL,
    title text NOT NULL,
    author text NOT NULL,
    pushed_at timestamptz,
    files text[] NOT NULL,
    PRIMARY KEY (master_id, position)
);
CREATE INDEX ON proposals (pr, repo, position);

-- 0.1.0 took those for commits on branches of their own.
CREATE FUNCTION pg_temp.pull_of(branch text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN substring(branch FROM '^refs/(?:pull|merge-requests)/([0-9]{1,9})/')::integer;
WITH moved AS (DELETE FROM changes WHERE pg_temp.pull_of(branch) IS NOT NULL RETURNING *)
INSERT INTO proposals
SELECT master_id, position, repo, pg_temp.pull_of(branch), sha,
       coalesce(nullif(split_part(message, E'\n', 2), ''), title), author, landed_at, files
FROM moved JOIN commits USING (sha);
WITH moved AS (
    DELETE FROM commits WHERE sha IN (SELECT sha FROM proposals EXCEPT SELECT sha FROM changes) RETURNING sha)
DELETE FROM mentions WHERE sha IN (SELECT sha FROM moved);

ALTER TABLE changes ADD branch_id integer;
INSERT INTO branches (master_id, repo, name)
SELECT DISTINCT master_id, repo, side_branch(branch) FROM changes JOIN commits USING (sha) ORDER BY 1, 2, 3;
UPDATE changes AS c SET branch_id = b.id FROM commits, branches AS b
WHERE commits.sha = c.sha AND (b.master_id, b.repo, b.name) = (c.master_id, commits.repo, side_branch(c.branch));
ALTER TABLE changes ALTER branch_id SET NOT NULL;

-- Builds -------------------------------------------------------------------------------------

ALTER TABLE builds
    -- A pull request's build has that in `pr`. It and a try build have no `position`.
    ADD purpose text NOT NULL DEFAULT 'landed' CHECK (purpose IN ('landed', 'forced', 'periodic', 'pull', 'try')),
    -- For a build of several codebases: the commit of each. `revision` is the first.
    ADD revisions text[],
    -- The branches that those commits are on. `position` is the newest commit's.
    ADD codebases integer[] NOT NULL DEFAULT '{}',
    ADD failures integer NOT NULL DEFAULT 0,
    -- It is still the build's own date, unless that is missing or its number shows it to be wrong.
    ALTER sort_at DROP EXPRESSION;

CREATE FUNCTION is_proposal(purpose text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN purpose IN ('pull', 'try');

-- When a build became known, by `sort_at`. NULL if nothing dates it.
CREATE FUNCTION known_at(sort_at timestamptz, took interval) RETURNS timestamptz
    LANGUAGE sql STABLE
    RETURN nullif(sort_at, 'epoch') + CASE WHEN took BETWEEN '0' AND '30 days' THEN took ELSE '0' END;

-- Where a build stands among its master's changes. Someone who forces a build may name any branch,
-- so there the commit's own counts.
DROP FUNCTION position_of;
CREATE FUNCTION place_of(builder integer, why text, built text[], on_branch text)
RETURNS TABLE ("position" bigint, codebases integer[], branch text)
LANGUAGE sql STABLE AS $$
    SELECT max(c.position), coalesce(array_agg(c.branch_id ORDER BY nth), '{}'),
           coalesce(CASE WHEN why <> 'forced' THEN on_branch END, min(c.branch) FILTER (WHERE nth = 1), on_branch)
    FROM unnest(built) WITH ORDINALITY AS r (revision, nth), LATERAL (
        SELECT * FROM changes
        WHERE sha = revision COLLATE "C" AND master_id = (SELECT master_id FROM builders WHERE id = builder)
        ORDER BY side_branch(changes.branch) <> side_branch(on_branch), changes.position LIMIT 1) AS c
    WHERE NOT is_proposal(why)
$$;

DROP INDEX builds_builder_id_position_number_id_edition_outcome_refute_idx;
UPDATE builds SET (purpose, pr, branch, position) = ('pull', pg_temp.pull_of(branch), NULL, NULL)
WHERE pg_temp.pull_of(branch) IS NOT NULL;
UPDATE builds AS b SET
    failures = (SELECT count(*) FROM failures WHERE build_id = b.id),
    codebases = ARRAY(SELECT branch_id FROM changes
                      WHERE (master_id, position) = ((SELECT master_id FROM builders WHERE id = b.builder_id), b.position))
WHERE position IS NOT NULL OR outcome = 'failed';

-- A change's page reads this once for each builder, and so must not need the table too.
CREATE INDEX builds_by_position ON builds (builder_id, position, number)
    INCLUDE (id, edition, outcome, refuted, codebases, finished_at) WHERE position IS NOT NULL;
CREATE INDEX builds_by_code ON builds (builder_id, side_branch(branch), position, number) WHERE position IS NOT NULL;
CREATE INDEX ON builds USING gin (revisions) WHERE revisions IS NOT NULL;
CREATE INDEX ON builds (builder_id) WHERE finished_at IS NULL;

-- A builder's first build from a position on, and its first on a branch. They differ where it builds
-- several branches, and only the former is right where it builds several codebases.
CREATE FUNCTION first_builds_with(builder integer, side text, since bigint) RETURNS TABLE (id bigint)
LANGUAGE sql STABLE AS $$
    (SELECT builds.id FROM builds WHERE builder_id = builder AND position >= since ORDER BY position LIMIT 1)
    UNION (SELECT builds.id FROM builds WHERE builder_id = builder AND side_branch(branch) = side AND position >= since
           ORDER BY position LIMIT 1)
$$;

-- The builds that the engine can see from `seeds`, some of them twice.
--
-- From a build on a branch it looks both ways, in time and in the order of code, for `reach` builds or
-- to a pass. An earlier pass counts only if it was known in time, and a later one takes with it the
-- builds that started while it ran. From a pull request's build it sees the others of that version.
DROP FUNCTION span_to_passes;
CREATE FUNCTION builds_around(seeds bigint[], reach bigint) RETURNS TABLE (id bigint)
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
                     SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at < first AND side_branch(branch) = side
                     AND NOT is_proposal(purpose) ORDER BY sort_at DESC LIMIT s.reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced' AND known_at(sort_at, finished_at - started_at) <= known LIMIT 1),
                (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at < first AND side_branch(branch) = side
                 AND NOT is_proposal(purpose) AND NOT refuted ORDER BY sort_at DESC OFFSET s.reach - 1 LIMIT 1),
                '-infinity') AS since,
            coalesce(
                (SELECT known_at(sort_at, finished_at - started_at) FROM (
                     SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at > last AND side_branch(branch) = side
                     AND NOT is_proposal(purpose) ORDER BY sort_at LIMIT s.reach) AS b
                 WHERE outcome = 'passed' AND purpose <> 'forced' LIMIT 1),
                (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at > last AND side_branch(branch) = side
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
        AND side_branch(branch) = side AND NOT is_proposal(purpose) AND (purpose <> 'forced' OR position IS NULL) OFFSET 0) AS b
    UNION ALL SELECT b.id FROM in_code AS s, LATERAL (
        SELECT builds.id FROM builds WHERE builder_id = s.builder_id AND side_branch(branch) = side
        AND position >= lower(span) AND position < upper(span) OFFSET 0) AS b
    UNION ALL SELECT b.id FROM seed AS s, LATERAL (
        SELECT builds.id FROM builds WHERE pr = s.pr AND (builder_id, purpose, revision) = (s.builder_id, 'pull', s.revision) OFFSET 0) AS b
    WHERE s.purpose = 'pull'
$$;

-- Builders -----------------------------------------------------------------------------------

ALTER TABLE builders
    -- It has workers, and all of them are gone.
    ADD is_offline boolean NOT NULL DEFAULT false,
    -- The names of its workers' owners.
    ADD owners text[] NOT NULL DEFAULT '{}';

ALTER TABLE builder_summaries
    DROP branches,
    ADD codebases integer[] NOT NULL DEFAULT '{}',
    -- The branch that `state` is of, unless that is the main one, and the build that it rests on.
    ADD branch text,
    ADD last_build bigint;
INSERT INTO stale_builders (builder_id) SELECT id FROM builders;

-- Messages -----------------------------------------------------------------------------------

ALTER TABLE pulls ADD pushed_at timestamptz;
UPDATE pulls SET pushed_at = files_at;

ALTER TABLE mentions DROP CONSTRAINT mentions_relation_check,
    ADD CHECK (relation IN ('reverts', 'relands', 'fixes', 'cites'));
CREATE OR REPLACE VIEW mentioned AS
SELECT m.sha, m.relation, t.sha AS target FROM mentions AS m, LATERAL (
    SELECT sha FROM commits WHERE pr = m.target_pr AND repo = (SELECT repo FROM commits WHERE sha = m.sha)
    UNION ALL SELECT sha FROM commits WHERE sha >= m.target_sha AND sha < m.target_sha || 'g'
) AS t WHERE m.relation <> 'cites';

-- 0.1.0 kept direct mail from followed mailboxes, and cannot tell it from the operator's own files.
-- Whatever may be such mail stays stored, and is shown again only if it is imported again.
ALTER TABLE texts DROP CONSTRAINT texts_role_check,
    ADD CHECK (role IN ('notification', 'report', 'unrecognised', 'other', 'private'));
WITH hidden AS (
    UPDATE texts SET role = 'private'
    WHERE role <> 'notification' AND (voice = 'operator' OR voice = 'anyone' AND repo IS NULL)
      AND EXISTS (SELECT FROM sources WHERE name LIKE 'maildir %' OR name LIKE 'imap %')
    RETURNING key),
dropped AS (DELETE FROM failures WHERE build_id IS NULL AND text_key IN (SELECT key FROM hidden) RETURNING id, cause, at),
unlisted AS (DELETE FROM catalogue WHERE failure_id IN (SELECT id FROM dropped))
INSERT INTO stale (cause, since, until) SELECT cause, at, at FROM dropped;

-- What was parsed and judged -----------------------------------------------------------------

-- Tests that failed, and passed when the same build tried them again.
CREATE TABLE retries (
    build_id bigint NOT NULL,
    -- As in `failures`.
    test text NOT NULL,
    at timestamptz NOT NULL,
    -- Of the failed attempt, where the log shows it.
    cause bigint
);
CREATE INDEX ON retries (build_id);
CREATE INDEX ON retries (at);
CREATE INDEX ON retries (left(test, 300), at);

-- What became of failures that were the first of their cause.
CREATE TABLE lessons (
    cause bigint NOT NULL,
    -- As in `failures`.
    at timestamptz NOT NULL,
    builder_id integer NOT NULL,
    -- A `botwatch_verdict::Lesson`.
    lesson jsonb NOT NULL
);
CREATE INDEX ON lessons (cause, at);
CREATE INDEX ON lessons (at);

-- Many causes that start and stop together are shown as one incident, which is one of them.
ALTER TABLE incidents
    -- Its first build, if many other failures began there.
    ADD began_with_many bigint,
    -- The incident that stands for it, or how many it stands for besides itself.
    ADD lead_id bigint,
    ADD followers integer NOT NULL DEFAULT 0;
CREATE INDEX ON incidents (began_with_many) WHERE began_with_many IS NOT NULL;
DROP INDEX incidents_label_last_at_cause_idx, incidents_state_label_last_at_idx;
CREATE INDEX ON incidents (label, last_at, cause) WHERE lead_id IS NULL;
CREATE INDEX ON incidents (state, label, last_at) WHERE state <> 'over' AND lead_id IS NULL;
