-- Format 1. docs/store.md describes `logs`, `runs` and `kernels`, which are public; the rest is private.
-- Times are UTC. There are no primary keys: an index on a hash costs several times the load.

CREATE TABLE meta (format INTEGER NOT NULL, revision BIGINT NOT NULL);
INSERT INTO meta VALUES (1, 0);

-- What the logs said.

CREATE TABLE log_files (
    log_id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    stored_at TIMESTAMP NOT NULL,
    size_bytes BIGINT NOT NULL,
    line_count BIGINT NOT NULL,
    sha256 VARCHAR NOT NULL,
    opening BLOB NOT NULL, -- its first bytes, to find a log that has grown
    time_unit VARCHAR,
    is_sample BOOLEAN NOT NULL,
    revision BIGINT NOT NULL -- of the store, when its measurements or their edits last changed
);

-- One for each time that text arrived: a log that has grown has several.
CREATE TABLE log_parts (
    part_id VARCHAR NOT NULL,
    log_id VARCHAR NOT NULL,
    byte_offset BIGINT NOT NULL,
    stored_at TIMESTAMP NOT NULL,
    flags VARCHAR NOT NULL -- the latest that came with it, as JSON
);

-- A chunk of text is compressed whole, and then cut into pieces.
CREATE TABLE log_chunks (
    log_id VARCHAR NOT NULL,
    first_line BIGINT NOT NULL,
    byte_offset BIGINT NOT NULL,
    piece INTEGER NOT NULL,
    zstd BLOB NOT NULL USING COMPRESSION uncompressed
);

CREATE TABLE log_warnings (log_id VARCHAR NOT NULL, line BIGINT, message VARCHAR NOT NULL);

CREATE TABLE log_setups (
    setup_key VARCHAR NOT NULL, -- a hash of `body`
    model VARCHAR, model_origin VARCHAR,
    quant VARCHAR, quant_origin VARCHAR,
    device VARCHAR, device_origin VARCHAR,
    device_count INTEGER, device_count_origin VARCHAR,
    backend VARCHAR, backend_origin VARCHAR,
    runtime VARCHAR, runtime_origin VARCHAR,
    params_b DOUBLE,
    settings VARCHAR NOT NULL,
    body VARCHAR NOT NULL
);

CREATE TABLE log_runs (
    id VARCHAR NOT NULL,
    log_id VARCHAR NOT NULL,
    part_id VARCHAR NOT NULL,
    stored_at TIMESTAMP NOT NULL,
    repeated BOOLEAN NOT NULL, -- another log holds the same timestamped lines
    byte_offset BIGINT NOT NULL,
    position BIGINT NOT NULL,
    line BIGINT NOT NULL,
    excerpts VARCHAR NOT NULL, -- "line:start:end", separated by spaces
    first_line_hash VARCHAR,
    last_line_hash VARCHAR,
    format VARCHAR NOT NULL,
    setup_key VARCHAR NOT NULL,
    measured_at TIMESTAMP,
    label VARCHAR,
    commit VARCHAR,
    build VARCHAR,
    prompt_tokens INTEGER,
    prefill_tps DOUBLE,
    generated_tokens INTEGER,
    decode_tps DOUBLE,
    blended_tps DOUBLE,
    load_ms DOUBLE,
    ttft_ms DOUBLE,
    depth INTEGER,
    sequences INTEGER NOT NULL,
    shared_prompt BOOLEAN NOT NULL,
    overlapped BOOLEAN NOT NULL,
    speculative BOOLEAN NOT NULL,
    prompt_is_sum BOOLEAN NOT NULL,
    warmed_up BOOLEAN,
    runtime_year INTEGER,
    stddev_tps DOUBLE,
    samples_tps DOUBLE[]
);

CREATE TABLE log_kernels (
    id VARCHAR NOT NULL,
    log_id VARCHAR NOT NULL,
    part_id VARCHAR NOT NULL,
    stored_at TIMESTAMP NOT NULL,
    repeated BOOLEAN NOT NULL,
    byte_offset BIGINT NOT NULL,
    position BIGINT NOT NULL,
    line BIGINT NOT NULL,
    excerpts VARCHAR NOT NULL,
    first_line_hash VARCHAR,
    last_line_hash VARCHAR,
    format VARCHAR NOT NULL,
    setup_key VARCHAR NOT NULL,
    measured_at TIMESTAMP,
    label VARCHAR,
    commit VARCHAR,
    build VARCHAR,
    name VARCHAR NOT NULL,
    variant VARCHAR,
    params VARCHAR NOT NULL,
    time_ms DOUBLE NOT NULL,
    details VARCHAR NOT NULL
);

-- What the user said. Reading a log again never touches these.

CREATE TABLE edits (
    target VARCHAR NOT NULL, -- a part, a run or a kernel
    log_id VARCHAR NOT NULL,
    model VARCHAR,
    quant VARCHAR,
    device VARCHAR,
    device_count INTEGER,
    backend VARCHAR,
    runtime VARCHAR,
    label VARCHAR,
    commit VARCHAR,
    measured_at TIMESTAMP,
    excluded BOOLEAN
);

CREATE TABLE aliases (key VARCHAR NOT NULL, body VARCHAR NOT NULL, saved_at TIMESTAMP NOT NULL);
CREATE TABLE devices AS FROM aliases;
CREATE TABLE models AS FROM aliases;
CREATE TABLE triage AS FROM aliases;
CREATE TABLE saved_views AS FROM aliases;
