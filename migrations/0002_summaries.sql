-- What pages read besides the history itself: tables that `store::summaries` computes ahead, and
-- the indexes that keep every page's work the same however long the history grows.

-- A build's number as its URL has it.
CREATE FUNCTION build_label(number bigint, edition smallint) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN number::text || CASE WHEN edition > 1 THEN '~' || edition::text ELSE '' END;

-- The order in which verdicts sum up. A failure not yet judged counts as unknown.
CREATE FUNCTION label_rank(label text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN CASE label WHEN 'real' THEN 0 WHEN 'preexisting' THEN 2 WHEN 'flaky' THEN 3 WHEN 'infra' THEN 4 ELSE 1 END;

-- A builder's window is its latest builds: see `store::summaries::window`.
CREATE TABLE builder_summaries (
    builder_id integer PRIMARY KEY,
    -- `passing`, `failing`, or `unobserved` where passes are not known.
    state text NOT NULL,
    -- A letter for each of its latest builds, oldest first.
    strip text NOT NULL,
    last_at timestamptz,
    -- The first failed build since the last that passed, and whether any is known to have passed.
    red_build text,
    red_since timestamptz,
    ever_passed boolean NOT NULL,
    -- Builds in the window that turned it red, and those of them that no change in them caused.
    alarms integer NOT NULL,
    false_alarms integer NOT NULL,
    -- The median time from a commit to the end of its build.
    lag_seconds integer,
    -- Which commits it builds, and the span of `changes.position` that it has built.
    projects text[] NOT NULL,
    branches text[] NOT NULL,
    first_position bigint,
    last_position bigint,
    -- From `builders`, to spare a change's page a lookup for each.
    slug text NOT NULL,
    master_id integer NOT NULL
);

-- Apart, because many pages read every row of `builder_summaries`.
CREATE TABLE builder_overviews (
    builder_id integer PRIMARY KEY,
    -- A `store::summaries::Overview`.
    overview jsonb NOT NULL
);

-- Each cause in each builder's window.
CREATE TABLE builder_causes (
    builder_id integer NOT NULL,
    cause bigint NOT NULL,
    -- Its latest failure.
    failure_id bigint NOT NULL,
    last_at timestamptz NOT NULL,
    builds integer NOT NULL,
    -- Builds in which it was judged flaky, and the pull requests that the bot blamed for them.
    flakes integer NOT NULL,
    blamed integer[] NOT NULL,
    -- Where passes are known: builds that got far enough to show it, and the flakes among them.
    runs integer NOT NULL,
    hits integer NOT NULL,
    PRIMARY KEY (builder_id, cause)
);
CREATE INDEX ON builder_causes (cause);

-- `builder_causes`, summed over builders.
CREATE TABLE cause_summaries (
    cause bigint PRIMARY KEY,
    failure_id bigint NOT NULL,
    last_at timestamptz NOT NULL,
    builders integer NOT NULL,
    flakes integer NOT NULL,
    blamed integer NOT NULL,
    runs integer NOT NULL,
    hits integer NOT NULL
);
CREATE INDEX ON cause_summaries (last_at) WHERE flakes > 0;

-- The words by which search finds each distinct failure.
CREATE TABLE catalogue (
    cause bigint NOT NULL,
    signature bigint NOT NULL,
    -- Its latest failure.
    failure_id bigint NOT NULL,
    last_at timestamptz NOT NULL,
    words tsvector NOT NULL,
    PRIMARY KEY (cause, signature)
) WITH (fillfactor = 80);
CREATE INDEX ON catalogue USING gin (words) WITH (gin_pending_list_limit = 512);

CREATE INDEX ON builder_summaries (last_at);
CREATE INDEX ON builds (builder_id, sort_at, number) WHERE outcome = 'failed';
CREATE INDEX ON builds (builder_id, sort_at, number) WHERE outcome = 'passed';
CREATE INDEX ON failures (cause, signature, at);
-- A B-tree entry holds only so much, and names come from strangers.
CREATE INDEX ON failures (left(test, 300), at) WHERE test IS NOT NULL;
CREATE INDEX ON failures (cause, at, coalesce(build_id, text_key), signature);
CREATE INDEX ON failures (cause, at) WHERE build_id IS NULL;
CREATE INDEX ON incidents (label, last_at, cause);
CREATE INDEX ON incidents (state, label, last_at) WHERE state <> 'over';
CREATE INDEX ON streaks (builder_id, coalesce(ended_at, began_at, 'epoch'));
CREATE INDEX ON texts (coalesce(sent_at, 'epoch'), key) WHERE role = 'report';

-- Authors are found by their first or second name, or their login.
CREATE FUNCTION name_part(author text, nth integer) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN left(split_part(lower(author), ' ', nth), 100);
CREATE INDEX ON commits (name_part(author, 1) COLLATE "C", coalesce(landed_at, 'epoch'));
CREATE INDEX ON commits (name_part(author, 2) COLLATE "C", coalesce(landed_at, 'epoch'));
CREATE INDEX ON pulls (name_part(author, 1) COLLATE "C", number);
CREATE INDEX ON texts (name_part(author, 1) COLLATE "C", coalesce(sent_at, 'epoch')) WHERE role = 'report';
