-- Incidents are listed by when they began. By their last failure, all that are standing would come first.
CREATE INDEX ON incidents (label, first_at, cause) WHERE lead_id IS NULL;
