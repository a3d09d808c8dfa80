-- Values that were stored as a variant's place in a Rust enum become words and letters.
ALTER TABLE builds ALTER stage TYPE text USING (ARRAY['anywhere', 'configure', 'compile', 'test'])[stage + 1];
UPDATE builder_summaries SET strip = translate(strip, '0123456', 'rupfi.-');

-- Rules that several queries need. Tests compare those that Rust has too with `botwatch_domain`.

-- A build as people and links name it: `clang-arm/764`. NULL for the empty side of an outer join.
CREATE FUNCTION build_ref(slug text, number bigint, edition smallint) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN slug || '/' || build_label(number, edition);

-- Whether a commit to some projects starts a build on a builder that watches others.
CREATE FUNCTION starts_build(watched text[], changed text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN watched && changed OR cardinality(watched) = 0 OR cardinality(changed) = 0;

-- Widens a span of a builder's builds to as far as the engine can look from it. On either side that
-- is `reach` builds, or a pass if one comes sooner. An earlier pass counts only if it had finished
-- by `known`, and a later one takes with it the builds that started while it ran.
CREATE FUNCTION span_to_passes(builder integer, first timestamptz, last timestamptz, known timestamptz, reach bigint)
RETURNS TABLE (since timestamptz, until timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT
        coalesce(
            (SELECT sort_at
             FROM (SELECT * FROM builds WHERE builder_id = builder AND sort_at < first ORDER BY sort_at DESC LIMIT reach) AS b
             WHERE outcome = 'passed' AND finished_at <= known LIMIT 1),
            (SELECT sort_at FROM builds WHERE builder_id = builder AND sort_at < first ORDER BY sort_at DESC OFFSET reach LIMIT 1),
            '-infinity'),
        coalesce(
            (SELECT greatest(sort_at, finished_at)
             FROM (SELECT * FROM builds WHERE builder_id = builder AND sort_at > last ORDER BY sort_at LIMIT reach) AS b
             WHERE outcome = 'passed' LIMIT 1),
            (SELECT sort_at FROM builds WHERE builder_id = builder AND sort_at > last ORDER BY sort_at OFFSET reach LIMIT 1),
            'infinity')
$$;
