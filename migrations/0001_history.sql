-- Three layers. What was read is kept as it came; failures are parsed from it; verdicts and
-- incidents are judged from those. `botwatch reparse` rebuilds the last two.
-- 64-bit hashes (keys, signatures, causes) are stored as bigint.

-- What was read ------------------------------------------------------------------------------

CREATE TABLE sources (
    name text PRIMARY KEY,
    cursor jsonb
);

-- Every message, so that a second copy is recognised.
CREATE TABLE messages (
    key bigint PRIMARY KEY,
    -- Equal for one comment seen by mail and by GitHub's API. The later of the two is an echo.
    twin bigint,
    by_api boolean NOT NULL,
    echo boolean NOT NULL,
    edited_at timestamptz
);
CREATE INDEX ON messages (twin) WHERE twin IS NOT NULL;

CREATE TABLE unreadable (
    key bigint PRIMARY KEY,
    place text NOT NULL,
    reason text NOT NULL,
    raw bytea NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE pulls (
    repo text NOT NULL,
    number integer NOT NULL,
    -- Titles and files change, so each has the date of the message that gave it.
    title text,
    title_at timestamptz,
    files text[],
    files_at timestamptz,
    author text,
    opened_at timestamptz,
    PRIMARY KEY (number, repo)
);

CREATE TABLE commits (
    sha text COLLATE "C" PRIMARY KEY,
    repo text NOT NULL,
    pr integer,
    author text NOT NULL,
    landed_at timestamptz,
    title text NOT NULL,
    message text NOT NULL,
    files text[] NOT NULL,
    -- A master reported it. Otherwise it is known from mail, which can be forged.
    confirmed boolean NOT NULL
);
CREATE INDEX ON commits (pr, repo) WHERE pr IS NOT NULL;

CREATE TABLE masters (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Empty for notifications that name no master.
    url text NOT NULL UNIQUE,
    repo text NOT NULL
);

-- The order in which a master saw commits. Builds' ranges are spans of it.
CREATE TABLE changes (
    master_id integer NOT NULL REFERENCES masters,
    position bigint NOT NULL,
    sha text COLLATE "C" NOT NULL,
    branch text NOT NULL,
    projects text[] NOT NULL,
    PRIMARY KEY (master_id, position)
);
CREATE INDEX ON changes (sha);

CREATE TABLE builders (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    -- Its name in URLs: `name`, or `name~2` if another master's builder had that first.
    slug text NOT NULL UNIQUE,
    master_id integer NOT NULL REFERENCES masters,
    upstream_id bigint,
    tags text[] NOT NULL DEFAULT '{}',
    -- Its master is polled, so passes are known.
    followed boolean NOT NULL DEFAULT false,
    UNIQUE (name, master_id)
);

-- Finished builds.
CREATE TABLE builds (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    builder_id integer NOT NULL,
    number bigint NOT NULL,
    -- 1, unless numbers started again: the second build 764 to be stored is `764~2` in URLs.
    edition smallint NOT NULL,
    -- `void` says nothing about the code: skipped, retried, cancelled, or an exception.
    outcome text NOT NULL CHECK (outcome IN ('passed', 'failed', 'void')),
    -- Buildbot's API gave it. Otherwise it is known from mail.
    confirmed boolean NOT NULL,
    -- Known from mail, and Buildbot's history has no room for it. It counts for nothing.
    refuted boolean NOT NULL DEFAULT false,
    worker text,
    started_at timestamptz,
    -- From mail: the date of the notification.
    finished_at timestamptz,
    -- A builder's builds are in the order of (sort_at, number). Undated ones come first.
    sort_at timestamptz NOT NULL GENERATED ALWAYS AS (coalesce(started_at, finished_at, 'epoch')) STORED,
    revision text COLLATE "C",
    branch text,
    -- The revision's place in `changes`.
    position bigint,
    -- The projects whose commits the builder builds. Empty means all.
    projects text[] NOT NULL DEFAULT '{}',
    -- The pull request, of the master's repository, on which the bot reported it.
    pr integer,
    -- For a failed build: how far it got (`botwatch_verdict::Stage`) and its last failed step.
    stage smallint,
    last_step integer,
    UNIQUE (builder_id, number, edition)
);
CREATE INDEX ON builds (builder_id, sort_at, number);
-- A change's page reads this once for each builder, and so must not need the table too.
CREATE INDEX ON builds (builder_id, position, number)
    INCLUDE (id, edition, outcome, refuted, branch, finished_at) WHERE position IS NOT NULL;
CREATE INDEX ON builds (revision) WHERE position IS NULL AND revision IS NOT NULL;
CREATE INDEX ON builds (pr) WHERE pr IS NOT NULL;
CREATE INDEX ON builds (builder_id, sort_at) WHERE NOT confirmed;

CREATE FUNCTION position_of(builder integer, revision text, on_branch text) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT position FROM changes
    WHERE sha = revision COLLATE "C" AND master_id = (SELECT master_id FROM builders WHERE id = builder)
    ORDER BY branch IS DISTINCT FROM on_branch, position LIMIT 1
$$;

-- What is kept of the logs of a build's failed steps.
CREATE TABLE logs (
    build_id bigint NOT NULL,
    ordinal integer NOT NULL,
    step_number integer NOT NULL,
    step_name text NOT NULL,
    -- NULL for a step whose logs had expired.
    name text,
    lines bigint NOT NULL,
    -- A list of `botwatch_parse::Passage`. NULL once pruned.
    passages jsonb,
    PRIMARY KEY (build_id, ordinal)
);

-- The messages that are kept whole.
CREATE TABLE texts (
    key bigint PRIMARY KEY,
    -- `report`: a person's, showing a crash. `unrecognised`: the bot's, and not understood.
    -- `other`: kept because it shows a failure, but neither a build nor a report.
    role text NOT NULL CHECK (role IN ('notification', 'report', 'unrecognised', 'other')),
    -- Who wrote it: the `bot`, the `operator` (their own file or mailbox) or `anyone`.
    voice text NOT NULL CHECK (voice IN ('bot', 'operator', 'anyone')),
    subject text NOT NULL,
    author text,
    sent_at timestamptz,
    repo text,
    pr integer,
    url text,
    body text NOT NULL,
    build_id bigint,
    -- A `botwatch_parse::Reproducer`.
    reproducer jsonb
);
CREATE INDEX ON texts (build_id) WHERE build_id IS NOT NULL;
CREATE INDEX ON texts (pr, repo) WHERE role = 'report';
CREATE INDEX ON texts (role, sent_at) WHERE role IN ('report', 'unrecognised');

-- What people decided ------------------------------------------------------------------------

CREATE TABLE rulings (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A build, a signature wherever it occurs, or a signature in one build.
    build_id bigint REFERENCES builds,
    -- The first is the one given. `reparse` adds those that new rules give the same failure.
    signatures bigint[],
    label text NOT NULL,
    -- With `real`: the pull request at fault, where the build had several.
    culprit_pr integer,
    note text NOT NULL,
    link text,
    author text,
    made_at timestamptz NOT NULL DEFAULT now(),
    -- Failures after this are left to the engine.
    expires_at timestamptz,
    undone_at timestamptz,
    CHECK (build_id IS NOT NULL OR signatures IS NOT NULL)
);

-- What was parsed ----------------------------------------------------------------------------

-- What a commit's message says of an earlier change, named by PR or by the start of its SHA.
CREATE TABLE mentions (
    sha text COLLATE "C" NOT NULL,
    relation text NOT NULL CHECK (relation IN ('reverts', 'relands', 'fixes')),
    target_pr integer,
    target_sha text COLLATE "C"
);
CREATE INDEX ON mentions (sha);
CREATE INDEX ON mentions (target_pr) WHERE target_pr IS NOT NULL;
CREATE INDEX ON mentions (left(target_sha, 7)) WHERE target_sha IS NOT NULL;

-- Mentions with their targets as stored commits.
CREATE VIEW mentioned AS
SELECT m.sha, m.relation, t.sha AS target FROM mentions AS m, LATERAL (
    SELECT sha FROM commits WHERE pr = m.target_pr AND repo = (SELECT repo FROM commits WHERE sha = m.sha)
    UNION ALL SELECT sha FROM commits WHERE sha >= m.target_sha AND sha < m.target_sha || 'g'
) AS t;

CREATE TABLE failures (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Both NULL for a failure in a person's report.
    build_id bigint,
    builder_id integer,
    -- Where its line numbers point: one of the build's logs, or else a text.
    log_ordinal integer,
    text_key bigint,
    step_number integer,
    -- The build's `sort_at`, or the report's date. 'epoch' if undated.
    at timestamptz NOT NULL,
    signature bigint NOT NULL,
    cause bigint NOT NULL,
    kind text NOT NULL,
    title text NOT NULL,
    -- The test's name without its platform.
    test text,
    crash_variant bigint,
    -- The whole `botwatch_parse::Failure`.
    detail jsonb NOT NULL,
    -- What the engine needs of it: a `botwatch_verdict::Symptom`.
    symptom jsonb NOT NULL,
    UNIQUE (build_id, signature)
);
CREATE UNIQUE INDEX ON failures (text_key, signature) WHERE build_id IS NULL;
CREATE INDEX ON failures (signature, at);
CREATE INDEX ON failures (builder_id, at);
CREATE INDEX ON failures (crash_variant, at) WHERE crash_variant IS NOT NULL;

-- Each distinct crash, and the group that shows as one bug. A group's id is one member's variant.
CREATE TABLE crashes (
    variant bigint PRIMARY KEY,
    family bigint NOT NULL,
    group_id bigint NOT NULL,
    -- A `botwatch_parse::Crash`.
    detail jsonb NOT NULL
);
CREATE INDEX ON crashes (family);
CREATE INDEX ON crashes (group_id);

-- What was judged ----------------------------------------------------------------------------

-- Work for the judge, committed with the evidence that caused it: a cause's failures over a span.
CREATE TABLE stale (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cause bigint NOT NULL,
    since timestamptz NOT NULL,
    until timestamptz NOT NULL
);
CREATE INDEX ON stale (until);

-- Builders with new builds, whose summaries are to be made again.
CREATE TABLE stale_builders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    builder_id integer NOT NULL
);

CREATE TABLE verdicts (
    failure_id bigint PRIMARY KEY REFERENCES failures ON DELETE CASCADE,
    -- NULL for a failure in a person's report.
    incident_id bigint,
    -- The sum over the changes that might be blamed, now and at first sight.
    label text NOT NULL,
    first_label text NOT NULL,
    -- A `botwatch_verdict::Judgement`. Pages read many of them whole, which jsonb makes slow.
    judgement json NOT NULL,
    -- A hash of the row, which spares rewriting it unchanged.
    digest bigint NOT NULL,
    -- When the gravest case whose label changed got its current one.
    changed_at timestamptz
);
CREATE INDEX ON verdicts (incident_id);

-- One cause from first failure to recovery. Each bout of a flake is one too.
CREATE TABLE incidents (
    -- The id of its first failure. It changes when an earlier one is found, so no URL rests on it.
    id bigint PRIMARY KEY,
    cause bigint NOT NULL,
    -- `real`, `flaky`, `infra` or `unknown`.
    label text NOT NULL,
    -- `open`, `catching_up`, `over` or `unobserved`: see `botwatch_verdict::State`.
    state text NOT NULL,
    -- The first and last `failures.at`.
    first_at timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    ended_at timestamptz,
    builders integer NOT NULL,
    builds integer NOT NULL,
    culprit_sha text COLLATE "C",
    culprit_pr integer,
    -- A `botwatch_verdict::Incident`.
    detail jsonb NOT NULL,
    digest bigint NOT NULL
);
CREATE INDEX ON incidents (cause, last_at);
CREATE INDEX ON incidents (culprit_pr) WHERE culprit_pr IS NOT NULL;
CREATE INDEX ON incidents (culprit_sha) WHERE culprit_sha IS NOT NULL;

-- An incident on one builder: builds in a row that show its cause.
CREATE TABLE streaks (
    incident_id bigint NOT NULL REFERENCES incidents ON DELETE CASCADE,
    builder_id integer NOT NULL,
    -- `good_before` and `good_after` are the nearest builds known to be free of the cause.
    good_before bigint,
    first_build bigint NOT NULL,
    last_build bigint NOT NULL,
    good_after bigint,
    builds integer NOT NULL,
    -- When `first_build` and `good_after` finished.
    began_at timestamptz,
    ended_at timestamptz,
    PRIMARY KEY (incident_id, first_build)
);

-- Bookkeeping --------------------------------------------------------------------------------

-- `parse_rules` and `verdict_rules`: the versions that derived data was made with. `demo`: made up.
CREATE TABLE settings (
    name text PRIMARY KEY,
    value bigint NOT NULL
);

-- Exact counts, kept by triggers, because counting years of rows is too slow for a page.
CREATE TABLE totals (
    messages bigint NOT NULL,
    builds bigint NOT NULL,
    failed_builds bigint NOT NULL,
    failures bigint NOT NULL
);
INSERT INTO totals VALUES (0, 0, 0, 0);

CREATE FUNCTION count_rows() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    IF NOT EXISTS (SELECT FROM counted) THEN
        RETURN NULL;
    END IF;
    CASE TG_TABLE_NAME
    WHEN 'messages' THEN
        UPDATE totals SET messages = messages + sign * (SELECT count(*) FROM counted WHERE NOT echo);
    WHEN 'failures' THEN
        UPDATE totals SET failures = failures + sign * (SELECT count(*) FROM counted);
    WHEN 'builds' THEN
        UPDATE totals SET
            builds = builds + sign * (SELECT count(*) FROM counted WHERE NOT refuted),
            failed_builds = failed_builds
                + sign * (SELECT count(*) FROM counted WHERE NOT refuted AND outcome = 'failed');
    END CASE;
    RETURN NULL;
END $$;

DO $$
DECLARE
    name text;
    ddl constant text := 'CREATE TRIGGER %I AFTER %s ON %I REFERENCING %s TABLE AS counted '
        'FOR EACH STATEMENT EXECUTE FUNCTION count_rows(%L)';
BEGIN
    FOREACH name IN ARRAY ARRAY['messages', 'builds', 'failures'] LOOP
        EXECUTE format(ddl, 'count_inserted', 'INSERT', name, 'NEW', 1);
        EXECUTE format(ddl, 'count_deleted', 'DELETE', name, 'OLD', -1);
        EXECUTE format(ddl, 'count_updated_from', 'UPDATE', name, 'OLD', -1);
        EXECUTE format(ddl, 'count_updated_to', 'UPDATE', name, 'NEW', 1);
    END LOOP;
END $$;
