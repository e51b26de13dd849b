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
