-- stock.sql, with a version of sim_move that takes a fee.
CREATE FUNCTION sim_move AS 'sim_move@2' LANGUAGE GO;
CREATE FUNCTION sim_stocktake AS 'sim_stocktake@1' LANGUAGE GO;

CREATE TABLE orders (item STRING, source STRING, target STRING, amount BIGINT, serial BIGINT)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'orders/#', 'format' = 'json');

CREATE TABLE counts (item STRING, serial BIGINT)
WITH ('connector' = 'mqtt', 'url' = '${MQTT_URL}', 'topic' = 'counts/#', 'format' = 'json');

CREATE LEDGER TABLE sim_stock (site STRING, item STRING, value BIGINT, PRIMARY KEY (site, item) NOT ENFORCED);
CREATE LEDGER TABLE sim_supply (key STRING, value BIGINT, PRIMARY KEY (key) NOT ENFORCED);

CREATE LEDGER STREAM moves USING sim_move AS SELECT item, source, target, amount, serial FROM orders;
CREATE LEDGER STREAM stocktakes USING sim_stocktake AS SELECT item, serial FROM counts;

CREATE MATERIALIZED VIEW holdings AS SELECT site, SUM(value) AS total FROM sim_stock GROUP BY site;

CREATE TABLE mirror (site STRING, item STRING, n BIGINT, PRIMARY KEY (site, item) NOT ENFORCED) WITH ('connector' = 'simulated');
INSERT INTO mirror SELECT * FROM sim_stock;
