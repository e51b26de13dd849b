-- From format 2 to format 3. The records' new fields, such as `committed_at`, follow from their declarations.

-- Measurements whose logs date them long before their machine's others.
CREATE TABLE reset_clocks (id VARCHAR NOT NULL, log_id VARCHAR NOT NULL);

UPDATE triage SET body = json_merge_patch(body, json_object('marked_at', strftime(saved_at, '%Y-%m-%dT%H:%M:%S.%f')));
UPDATE healthy_runs SET body = json_merge_patch(body, json_object('marked_at', strftime(saved_at, '%Y-%m-%dT%H:%M:%S.%f')));

-- Of a small log's lines without the white space around them, to know it when it is saved with other line endings.
ALTER TABLE log_files ADD COLUMN lines_digest VARCHAR;

-- Measurements that their figures showed, on arrival, to be one. The key stands in for a timestamped line's hash.
CREATE TABLE overlap_keys (id VARCHAR NOT NULL, log_id VARCHAR NOT NULL, key VARCHAR NOT NULL);
