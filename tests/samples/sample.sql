-- One row for each silo.
CREATE TABLE IF NOT EXISTS silos (
    name text PRIMARY KEY,
    level integer
);

INSERT INTO silos VALUES ('north; old', 3);
INSERT INTO silos VALUES ('south', 0);

CREATE OR REPLACE FUNCTION weigh(bags integer) RETURNS integer AS $$
BEGIN
    RETURN bags * 25;
END;
$$ LANGUAGE plpgsql;

CREATE TRIGGER refill AFTER UPDATE ON silos
BEGIN
    UPDATE silos SET level = CASE WHEN level < 0 THEN 0 ELSE level END;
    DELETE FROM orders;
END;
