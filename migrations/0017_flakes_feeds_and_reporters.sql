-- Flakes -------------------------------------------------------------------------------------

-- A cause's latest failure that was judged flaky, because the same cause may also have been a real break.
ALTER TABLE builder_causes ADD flake_id bigint, ADD flaked_at timestamptz;
UPDATE builder_causes SET (flake_id, flaked_at) = (failure_id, last_at) WHERE flakes > 0;

-- A flake's latest failure, the number of builders that it shows on, and when it first showed. There is no row unless
-- the cause has flaked on one of `on_builders` or, given none, on any builder.
CREATE FUNCTION flake_of(wanted bigint, on_builders integer[])
RETURNS TABLE (failure_id bigint, builders integer, first_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT (array_agg(flake_id ORDER BY flaked_at DESC, (SELECT slug FROM builders WHERE id = builder_id)))[1],
           count(*)::integer,
           -- A ruling can make a flake of one failure in an incident that has another label.
           least((SELECT i.first_at FROM incidents AS i
                  WHERE i.cause = wanted AND i.label = 'flaky' AND i.first_at > 'epoch' ORDER BY i.last_at LIMIT 1),
                 min(nullif(flaked_at, 'epoch')))
    FROM builder_causes WHERE cause = wanted AND flakes > 0 AND (builder_id = ANY(on_builders)) IS NOT FALSE
    HAVING count(*) > 0
$$;

-- Feeds --------------------------------------------------------------------------------------

-- What was concluded of an event's incident until the judge concluded otherwise. A feed may have told of it, so a
-- verdict that comes back needs an item with a new id.
CREATE TABLE former_verdicts (
    event_id bigint NOT NULL,
    -- The order in which they were replaced.
    id bigint GENERATED ALWAYS AS IDENTITY,
    label text NOT NULL,
    -- Each is a `botwatch_domain::ChangeRef`.
    culprit jsonb,
    likeliest jsonb,
    replaced_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (event_id, id)
);

-- Feeds used to tell of each first verdict, and their items keep their ids.
INSERT INTO former_verdicts (event_id, label, replaced_at)
SELECT DISTINCT ON (e.id) e.id, first.label, coalesce(v.changed_at, f.at)
FROM events AS e
JOIN failures AS f ON (f.build_id, f.cause) = (e.failed_in, e.cause)
JOIN verdicts AS v ON v.failure_id = f.id
JOIN incidents AS i ON i.id = v.incident_id,
LATERAL (SELECT CASE v.first_label WHEN 'preexisting' THEN 'real' ELSE v.first_label END AS label) AS first
WHERE first.label <> i.label AND i.lead_id IS NULL
ORDER BY e.id, f.signature;

-- Whether an incident ever had one of some labels, before it got the label that it has.
CREATE FUNCTION had_label(incident bigint, labels text[]) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM streaks AS s,
        LATERAL (SELECT FROM former_verdicts WHERE event_id = s.event_id AND label = ANY(labels) LIMIT 1) AS former
        WHERE s.incident_id = incident)
$$;

-- Search -------------------------------------------------------------------------------------

-- The name under which a mail came, where `author` is a login.
ALTER TABLE texts ADD sender text;

CREATE FUNCTION report_words(author text, sender text, subject text) RETURNS tsvector
    LANGUAGE sql IMMUTABLE
    RETURN name_words(coalesce(author, '')) || name_words(coalesce(sender, '')) || name_words(subject);
DROP INDEX texts_name_words_idx;
CREATE INDEX ON texts USING gin (report_words(author, sender, subject)) WITH (fastupdate = off) WHERE role = 'report';
