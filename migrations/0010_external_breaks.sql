-- A failure can be a real break that no commit caused.

-- The order in which verdicts sum up. A failure that is not judged yet counts as unknown.
CREATE OR REPLACE FUNCTION label_rank(label text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN CASE label
        WHEN 'real' THEN 0
        WHEN 'preexisting' THEN 2
        WHEN 'external' THEN 3
        WHEN 'flaky' THEN 4
        WHEN 'infra' THEN 5
        ELSE 1
    END;
