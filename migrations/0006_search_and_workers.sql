-- Search -------------------------------------------------------------------------------------

-- The words of an author's name or login. What Postgres knows of letter case beyond ASCII depends on
-- how it was set up, so other letters stay as they are and a query gives each spelling.
CREATE FUNCTION name_words(author text) RETURNS tsvector
    LANGUAGE sql IMMUTABLE STRICT
    RETURN array_to_tsvector(array_remove(
        regexp_split_to_array(lower(left(author, 200) COLLATE "C"), '[\x01-\x2f\x3a-\x60\x7b-\x7f]+'), ''));
DROP FUNCTION name_part CASCADE;
CREATE INDEX ON commits USING gin (name_words(author)) WITH (gin_pending_list_limit = 512);
CREATE INDEX ON pulls USING gin (name_words(author)) WITH (gin_pending_list_limit = 512);
CREATE INDEX ON texts USING gin (name_words(author)) WITH (fastupdate = off) WHERE role = 'report';

-- A change is found by the start of its title.
CREATE FUNCTION title_start(title text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN lower(left(title, 80) COLLATE "C");
CREATE INDEX ON commits (title_start(title) COLLATE "C");
CREATE INDEX ON pulls (title_start(title) COLLATE "C");

-- The catalogue gains the function that an assertion names, and the files of tests and frames.
INSERT INTO stale (cause, since, until) SELECT cause, max(last_at), max(last_at) FROM catalogue GROUP BY cause;

-- Status -------------------------------------------------------------------------------------

CREATE INDEX ON unreadable (seen_at, key);

-- Workers ------------------------------------------------------------------------------------

-- As their master last listed them.
CREATE TABLE workers (
    name text NOT NULL,
    master_id integer NOT NULL REFERENCES masters,
    owner text,
    is_connected boolean NOT NULL,
    -- It should be connected, and is not.
    is_gone boolean NOT NULL,
    -- The names of the builders that it works for.
    builders text[] NOT NULL
);
CREATE INDEX ON workers USING hash (name);
CREATE INDEX ON workers (master_id);

-- A B-tree entry holds only so much, and names come from strangers.
CREATE INDEX ON builds (left(worker, 200), builder_id) WHERE worker IS NOT NULL;
