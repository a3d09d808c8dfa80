-- What was read in further logs ----------------------------------------------------------------

-- What a build's log shows of a test that failed in an earlier build, and does not fail in this build.
CREATE TABLE attendances (
    build_id bigint NOT NULL,
    -- The earlier build, and the failure's signature and test there.
    failed_id bigint NOT NULL,
    signature bigint NOT NULL,
    test text NOT NULL,
    -- A `botwatch_domain::Attendance`.
    attendance text NOT NULL,
    PRIMARY KEY (build_id, signature)
);
CREATE INDEX ON attendances (failed_id, signature);
CREATE INDEX ON attendances (left(test, 300)) WHERE attendance = 'ran';

-- The versions that a build's logs print: a `botwatch_verdict::Versions`, which is empty if they print none.
CREATE TABLE versions (
    build_id bigint PRIMARY KEY,
    versions jsonb NOT NULL
);

-- The logs that are yet to be read. The judge adds most rows, and the master's poller answers them.
CREATE TABLE inquiries (
    master_id integer NOT NULL,
    build_id bigint NOT NULL,
    -- The build whose failing tests are looked for. Without one, the versions are wanted.
    failed_id bigint,
    -- The versions matter only if this build's differ.
    unlike_id bigint,
    -- The incident that is to be judged again, by its cause and start. Some inquiries have no cause.
    cause bigint,
    at timestamptz NOT NULL,
    tries integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT 'epoch'
);
CREATE INDEX ON inquiries (master_id, at);
CREATE INDEX ON inquiries (build_id);
CREATE INDEX ON inquiries (cause, at);

-- Renamed tests --------------------------------------------------------------------------------

-- In this build, a failure went on under another name. Failures with the new signature have the old one's cause.
CREATE TABLE renames (
    build_id bigint NOT NULL,
    new_signature bigint NOT NULL,
    old_signature bigint NOT NULL,
    PRIMARY KEY (build_id, new_signature)
);

-- Disabled tests -------------------------------------------------------------------------------

CREATE INDEX ON incidents (last_at) WHERE detail ? 'disabled';

CREATE FUNCTION is_disabled(attendance text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT attendance IN ('skipped', 'expected_to_fail', 'gone')
$$;

-- Whether a build comes after another on the same builder and branch, by their code or else by their starts.
CREATE FUNCTION comes_after(later builds, earlier builds) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT later.builder_id = earlier.builder_id AND side_branch(later.branch) = side_branch(earlier.branch)
        AND NOT is_proposal(later.purpose)
        AND coalesce((later.position, later.number) > (earlier.position, earlier.number),
                     later.sort_at > earlier.sort_at)
$$;

-- Each test whose disabling ended an incident, on each builder that has not been seen to run the test since.
CREATE VIEW disabled_tests AS
SELECT i.id AS incident_id, i.branch, s.builder_id, s.last_build, s.good_after, good.sort_at AS at,
       a.signature, a.test, a.attendance
FROM (SELECT id, cause, branch FROM incidents WHERE detail ? 'disabled' AND last_at >= 'epoch' OFFSET 0) AS i,
LATERAL (SELECT * FROM streaks WHERE incident_id = i.id OFFSET 0) AS s,
LATERAL (SELECT b AS build, sort_at FROM builds AS b WHERE id = s.good_after OFFSET 0) AS good,
LATERAL (SELECT signature FROM failures
         WHERE cause = i.cause AND at = (SELECT sort_at FROM builds WHERE id = s.last_build)
           AND coalesce(build_id, text_key) = s.last_build OFFSET 0) AS f,
LATERAL (SELECT * FROM attendances WHERE (build_id, signature) = (s.good_after, f.signature) OFFSET 0) AS a
WHERE is_disabled(a.attendance)
  AND (SELECT retired_at FROM builders WHERE id = s.builder_id) IS NULL
  AND NOT EXISTS (
      SELECT FROM (
          SELECT build_id FROM failures
          WHERE left(test, 300) = left(a.test, 300) AND test = a.test AND at > good.sort_at
          UNION ALL
          SELECT build_id FROM attendances
          WHERE left(test, 300) = left(a.test, 300) AND test = a.test AND attendance = 'ran' OFFSET 0) AS seen
      WHERE (SELECT comes_after(b, good.build) FROM builds AS b WHERE id = seen.build_id));

-- The files that a master's commits change, after one position and up to another.
CREATE FUNCTION files_between(master integer, after bigint, up_to bigint) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT DISTINCT unnest((SELECT files FROM commits WHERE sha = c.sha)) FROM changes AS c
                 WHERE master_id = master AND position > after AND position <= up_to)
$$;

-- Whether an incident names a commit as what disabled its test. Such a commit is no fix, whatever it says.
CREATE FUNCTION has_disabled_a_test(sha text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM incidents WHERE detail ? 'disabled' AND last_at >= 'epoch'
                     AND detail #> '{disabled,by}' @> jsonb_build_array(jsonb_build_object('sha', sha)))
$$;
