-- sagajet's tables for MySQL and MariaDB, version 1.
CREATE TABLE IF NOT EXISTS sagajet_guard (
    id       VARBINARY(300) PRIMARY KEY,
    revision BIGINT     NOT NULL,
    written  BIGINT     NOT NULL,
    record   MEDIUMBLOB NOT NULL,
    INDEX sagajet_guard_written (written)
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS sagajet_outbox (
    id        BIGINT AUTO_INCREMENT PRIMARY KEY,
    namespace VARBINARY(32)  NOT NULL,
    subject   VARBINARY(256) NOT NULL,
    due       BIGINT         NOT NULL,
    message   MEDIUMBLOB     NOT NULL
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS sagajet_schema (version INTEGER PRIMARY KEY) ENGINE = InnoDB;
INSERT INTO sagajet_schema (version) VALUES (1) ON DUPLICATE KEY UPDATE version = version;
