-- Each change that an incident has ever suspected, with a build that showed the incident. No row is removed when the
-- verdict changes, so that a pinned answer can find what the page found at the time.
CREATE TABLE suspicions (
    -- A commit's SHA, or `#` and a pull request's number.
    change text COLLATE "C",
    build_id bigint,
    PRIMARY KEY (change, build_id)
);
INSERT INTO suspicions
SELECT DISTINCT change, build_id
FROM incidents JOIN failures USING (id), unnest(ARRAY[culprit_sha, '#' || culprit_pr]) AS change
WHERE change IS NOT NULL;

-- The times during which none of a builder's workers was connected.
CREATE TABLE outages (
    builder_id integer REFERENCES builders ON DELETE CASCADE,
    began_at timestamptz,
    ended_at timestamptz,
    PRIMARY KEY (builder_id, began_at)
);
CREATE INDEX ON outages (coalesce(ended_at, began_at));
INSERT INTO outages SELECT id, now() FROM builders WHERE is_offline;

CREATE FUNCTION was_offline(builder integer, at timestamptz) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN coalesce((
        SELECT ended_at IS NULL OR ended_at > at FROM outages
        WHERE builder_id = builder AND began_at <= at ORDER BY began_at DESC LIMIT 1), false);

-- The commit that `git cherry-pick -x` names in a message.
CREATE FUNCTION picked_from(message text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN substring(message FROM '\(cherry picked from commit ([0-9a-f]{40,64})\)');
CREATE INDEX ON commits (picked_from(message)) WHERE picked_from(message) IS NOT NULL;

CREATE INDEX ON proposals (lower(left(author, 200)), position);

-- A backport's title may repeat the number of its original's pull request.
ALTER TABLE commits ADD original_pr integer;
UPDATE commits SET original_pr = substring(message FROM '^[^\n]*\(#([0-9]{1,9})\)\s*(?:\n|$)')::integer
WHERE pr IS NULL AND message ~ '^[^\n]*\(#[0-9]{1,9}\)\s*(\n|$)';
CREATE INDEX ON commits (original_pr) WHERE original_pr IS NOT NULL;
