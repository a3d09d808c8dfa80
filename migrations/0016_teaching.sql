-- What the operator last told botwatch about reading the lab's logs. It is stored so that every command
-- and every copy of the server parses alike, whether or not it is given the config file.
CREATE TABLE teaching (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    -- The [profile] and each [[rule]] of the config file, as TOML.
    toml text NOT NULL DEFAULT '',
    -- The repository that the operator named, if any.
    repo text
);

INSERT INTO teaching DEFAULT VALUES;
