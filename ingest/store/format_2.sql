-- From format 1 to format 2.

ALTER TABLE edits ADD COLUMN machine VARCHAR;
ALTER TABLE log_setups ADD COLUMN machine VARCHAR;
ALTER TABLE log_setups ADD COLUMN machine_origin VARCHAR;
ALTER TABLE edits ADD COLUMN host VARCHAR;
ALTER TABLE log_setups ADD COLUMN host VARCHAR;
ALTER TABLE log_setups ADD COLUMN host_origin VARCHAR;
ALTER TABLE edits ADD COLUMN host_memory VARCHAR;
ALTER TABLE log_setups ADD COLUMN host_memory VARCHAR;
ALTER TABLE log_setups ADD COLUMN host_memory_origin VARCHAR;

-- Inside a JSON string a quote is escaped, so these match keys alone.
UPDATE log_setups SET body = replace(replace(body, '"machine":{', '"hardware":{'), '"mentions":[', '"named_files":[');

-- What people see: the name, unless that tells nothing or the user has renamed the log.
ALTER TABLE log_files ADD COLUMN title VARCHAR;
-- Of its first measurement. It narrows the search for logs that hold the same text or the same runs.
ALTER TABLE log_files ADD COLUMN first_figure DOUBLE;
-- The store's format when the log was last parsed. Logs of an earlier one are parsed again.
ALTER TABLE log_files ADD COLUMN parsed_format INTEGER DEFAULT 1;
UPDATE log_files SET title = name, first_figure = (
    SELECT arg_min(figure, (byte_offset, position)) FROM (
        SELECT log_id, byte_offset, position, coalesce(prefill_tps, decode_tps, 0) AS figure FROM log_runs
        UNION ALL SELECT log_id, byte_offset, position, time_ms FROM log_kernels) m
    WHERE m.log_id = log_files.log_id);

CREATE TABLE healthy_runs AS FROM aliases WHERE false;

-- A set-up's id changes when a parser learns a new setting, and links still hold the former one.
CREATE TABLE former_setup_ids (log_id VARCHAR NOT NULL, former VARCHAR NOT NULL, setup_id VARCHAR NOT NULL);
