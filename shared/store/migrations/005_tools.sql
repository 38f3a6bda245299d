-- Written before a call runs. Arguments and results are not kept, as they may quote anybody.
CREATE TABLE tool_calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    turn INTEGER NOT NULL REFERENCES turns (id) ON DELETE CASCADE,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    acted INTEGER NOT NULL DEFAULT 0,  -- 1 from the moment that it may have an effect
    seconds REAL NOT NULL DEFAULT 0
);
CREATE INDEX tool_calls_by_turn ON tool_calls (turn);
