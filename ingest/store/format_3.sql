-- From format 2 to format 3. The records' new fields, such as `committed_at`, follow from their declarations.

-- Measurements whose logs date them long before their machine's others.
CREATE TABLE reset_clocks (id VARCHAR NOT NULL, log_id VARCHAR NOT NULL);

UPDATE triage SET body = json_merge_patch(body, json_object('marked_at', strftime(saved_at, '%Y-%m-%dT%H:%M:%S.%f')));
UPDATE healthy_runs SET body = json_merge_patch(body, json_object('marked_at', strftime(saved_at, '%Y-%m-%dT%H:%M:%S.%f')));

-- Of a small log's lines without the white space around them, to know it when it is saved with other line endings.
ALTER TABLE log_files ADD COLUMN lines_digest VARCHAR;

-- Measurements that their figures showed, on arrival, to be one. The key stands in for a timestamped line's hash.
CREATE TABLE overlap_keys (id VARCHAR NOT NULL, log_id VARCHAR NOT NULL, key VARCHAR NOT NULL);

-- Two pages have new names.
UPDATE saved_views SET body = json_merge_patch(body, json_object('page', if((body ->> 'page') = 'add', 'check', 'serving')))
WHERE (body ->> 'page') IN ('add', 'requests');

-- Format 1 stored a model by its widths. It now lists its kinds of layer. A merge patch drops what is null.
UPDATE models SET body = converted.body FROM (
    SELECT key, json_merge_patch(body, json_object('layer_kinds', list_filter([
            json_merge_patch(attention, json_object('count', layers - sliding)),
            json_merge_patch(attention, json_object('count', sliding, 'window', body -> 'sliding_window')),
            json_object('kind', 'mlp', 'count', layers - mixed, 'width', body -> 'intermediate', 'gated', gated),
            json_object('kind', 'experts', 'count', mixed, 'experts', body -> 'experts', 'active', body -> 'active_experts',
                'width', body -> 'expert_intermediate', 'shared_width', body -> 'shared_intermediate', 'gated', gated)
        ], lambda kind: (kind ->> 'count')::INTEGER > 0)),
        '{"heads": null, "kv_heads": null, "head_dim": null, "value_dim": null, "kv_rank": null, "q_rank": null,
          "rope_dim": null, "sliding_window": null, "sliding_layers": null, "intermediate": null, "gated_mlp": null,
          "experts": null, "active_experts": null, "expert_intermediate": null, "shared_intermediate": null,
          "dense_layers": null}') AS body
    FROM (
        SELECT key, body, (body ->> 'layers')::INTEGER AS layers, (body ->> 'sliding_layers')::INTEGER AS sliding,
            if((body ->> 'experts')::INTEGER > 0, layers - (body ->> 'dense_layers')::INTEGER, 0) AS mixed,
            body -> 'gated_mlp' AS gated,
            json_merge_patch('{"kind": "attention"}', json_object('heads', body -> 'heads', 'kv_heads', body -> 'kv_heads',
                'head_dim', body -> 'head_dim', 'value_dim', body -> 'value_dim', 'kv_rank', body -> 'kv_rank',
                'q_rank', body -> 'q_rank', 'rope_dim', body -> 'rope_dim')) AS attention
        FROM models WHERE json_exists(body, 'heads')
    )
) converted WHERE models.key = converted.key;

-- A kernel may have a rate in place of a time.
ALTER TABLE log_kernels ALTER COLUMN time_ms DROP NOT NULL;

-- Format 2 kept the names in a report's text, and not the text. They stand in for it until the log is parsed again.
CREATE TABLE IF NOT EXISTS log_mentions (subject VARCHAR, name VARCHAR, role VARCHAR, "values" VARCHAR, quoted BOOLEAN);
CREATE TABLE log_passages AS
    SELECT * EXCLUDE (subject, name, "values", quoted), concat(("values" ->> 'count') || 'x ', name) AS text
    FROM log_mentions WHERE role <> 'aside';
DROP TABLE log_mentions;

-- What git said of the measured commits. commits.py explains the columns.
CREATE TABLE commits (
    commit VARCHAR NOT NULL, subject VARCHAR, committed_at TIMESTAMP, placed_at TIMESTAMP, line VARCHAR, number BIGINT
);
