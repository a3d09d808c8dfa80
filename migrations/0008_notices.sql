-- Incidents and pull requests whose standing may have changed, for those who send notices. The judge adds
-- rows as it stores verdicts. Each target's place in them is its cursor in `sources`.
CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    incident_id bigint,
    -- Of any repository.
    pr integer,
    queued_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON outbox (queued_at);

-- What each target was last told: of an incident, by its `events.id`, or of a pull request, by its number.
CREATE TABLE told (
    target text NOT NULL,
    subject bigint NOT NULL,
    said jsonb NOT NULL,
    PRIMARY KEY (target, subject)
);

-- A person's page lists their latest changes.
CREATE INDEX ON commits (lower(left(author, 200)), coalesce(landed_at, 'epoch'));
CREATE INDEX ON pulls (lower(left(author, 200)), number);
