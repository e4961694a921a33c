-- Connector/J
/* mysql-connector-j-9.1.0 (Revision: cf2917ea) */SELECT  @@session.auto_increment_increment AS auto_increment_increment, @@character_set_client AS character_set_client, @@character_set_connection AS character_set_connection, @@character_set_results AS character_set_results, @@character_set_server AS character_set_server, @@collation_server AS collation_server, @@collation_connection AS collation_connection, @@init_connect AS init_connect, @@interactive_timeout AS interactive_timeout, @@license AS license, @@lower_case_table_names AS lower_case_table_names, @@max_allowed_packet AS max_allowed_packet, @@net_write_timeout AS net_write_timeout, @@performance_schema AS performance_schema, @@sql_mode AS sql_mode, @@system_time_zone AS system_time_zone, @@time_zone AS time_zone, @@transaction_isolation AS transaction_isolation, @@wait_timeout AS wait_timeout
SET NAMES utf8mb4 COLLATE utf8mb4_0900_ai_ci
SET character_set_results = NULL
SET autocommit=1
SET sql_mode='STRICT_TRANS_TABLES'
SELECT @@session.transaction_read_only
SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ
SELECT @@session.transaction_isolation
SHOW WARNINGS
commit
rollback

-- mysql-binlog-connector-java
show global variables like 'gtid_purged'
show master status
show binary log status
show global variables like 'binlog_checksum'
set @master_binlog_checksum= @@global.binlog_checksum
select @@server_id
set @master_heartbeat_period=5000000000
set net_write_timeout=600
set net_read_timeout=600

-- Debezium
SELECT version()
SHOW BINARY LOG STATUS
SHOW BINARY LOGS
SHOW VARIABLES /* own */
SHOW VARIABLES WHERE Variable_name IN ('character_set_server','collation_server')
SHOW VARIABLES WHERE Variable_name = 'sql_mode'
SHOW GLOBAL VARIABLES LIKE 'binlog_format'
SHOW GLOBAL VARIABLES LIKE 'binlog_row_image'
SHOW GLOBAL VARIABLES LIKE 'GTID_MODE'
SELECT @@global.gtid_purged
SELECT GTID_SUBTRACT('3e11fa47-71ca-11e1-9e33-c80aa9429562:1-9', '3e11fa47-71ca-11e1-9e33-c80aa9429562:2')
SHOW SESSION STATUS LIKE 'Ssl_version'

-- Flink CDC
SELECT VERSION()
SHOW GLOBAL VARIABLES LIKE 'binlog_row_value_options'
SELECT TIME_TO_SEC(TIMEDIFF(NOW(), UTC_TIMESTAMP()))

-- Maxwell
SHOW VARIABLES LIKE 'log_bin'
SHOW VARIABLES LIKE 'binlog_format'
SHOW VARIABLES LIKE 'binlog_row_image'
SHOW VARIABLES LIKE 'server_id'
SHOW VARIABLES LIKE 'gtid_mode'
SHOW VARIABLES LIKE 'log_slave_updates'
SHOW VARIABLES LIKE 'enforce_gtid_consistency'
SELECT @@server_id as server_id
select @@lower_case_table_names

-- Alibaba canal
set wait_timeout=9999999
set net_write_timeout=7200
set net_read_timeout=7200
set names 'binary'
set @master_binlog_checksum= @@global.binlog_checksum
set @slave_uuid=uuid()
SET @mariadb_slave_capability='4'
SET @master_heartbeat_period=15000000000
select @@global.binlog_checksum
select @@version_comment
show variables like 'server_id'
show variables like 'binlog_format'
show binlog events limit 1
show slave status
show replica status /* own */
show global variables like 'rds\_%'
show global variables like 'polarx\_%'
SHOW STATUS LIKE 'Ssl_version'
SHOW STATUS LIKE 'Ssl_cipher'

-- python-mysql-replication and binlog2sql
SET AUTOCOMMIT = 0
SHOW GLOBAL VARIABLES LIKE 'BINLOG_CHECKSUM'
SET @master_binlog_checksum= @@global.binlog_checksum
SET @master_heartbeat_period = 1000000000
SET @mariadb_slave_capability=4
SHOW MASTER STATUS
SHOW MASTER LOGS
SELECT @@server_id
USE information_schema
SHOW VARIABLES LIKE 'BINLOG_ROW_METADATA';

-- zongji
SELECT VERSION() AS version
select @@GLOBAL.binlog_checksum as checksum
SHOW BINARY LOGS
set @master_binlog_checksum=@@global.binlog_checksum
SELECT @@GLOBAL.gtid_executed AS gtidExecuted

-- go-mysql
SET @master_binlog_checksum='NONE', @source_binlog_checksum='NONE'
SHOW VARIABLES WHERE Variable_name IN ('rpl_semi_sync_master_enabled', 'rpl_semi_sync_source_enabled')
SET @rpl_semi_sync_slave = 1, @rpl_semi_sync_replica = 1;
SHOW GLOBAL VARIABLES LIKE 'binlog_format';

-- mysqld_exporter
SELECT @@max_allowed_packet
SET lock_wait_timeout=2
SELECT @@version
SELECT @@log_bin
SHOW SLAVE STATUS
SHOW GLOBAL STATUS /* own */
