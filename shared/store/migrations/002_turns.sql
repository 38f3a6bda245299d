CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    message TEXT NOT NULL,
    asker TEXT NOT NULL,
    voice TEXT NOT NULL,
    language TEXT NOT NULL,
    at REAL NOT NULL,
    budget INTEGER NOT NULL,
    used INTEGER NOT NULL,
    owner TEXT NOT NULL,  -- the agent, if just one was asked
    alone INTEGER NOT NULL,  -- 0 once somebody else has pressed Continue
    notice TEXT NOT NULL,  -- the message with the Continue button
    notice_agent TEXT NOT NULL
);
CREATE INDEX requests_by_conversation ON requests (conversation);

-- A hand-off is a row whose rule is 'hand-off' and whose `after` is the turn that made it.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    request INTEGER NOT NULL REFERENCES requests ON DELETE CASCADE,
    agent TEXT NOT NULL,
    rule TEXT NOT NULL,
    message TEXT NOT NULL,  -- what woke it, unless a turn did
    after INTEGER NOT NULL,
    stage INTEGER NOT NULL,  -- its place in a pipeline, from 1
    state TEXT NOT NULL,
    merged_into INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    key TEXT NOT NULL,  -- random: the stem of its messages' nonces
    shown TEXT NOT NULL DEFAULT '',  -- JSON: its messages on screen
    answer TEXT NOT NULL DEFAULT '',  -- JSON: kept from its last token until it is delivered
    prompt_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    trace TEXT NOT NULL DEFAULT ''  -- JSON, for /why: timings and recalled ids, never text
);
CREATE INDEX turns_by_request ON turns (request);
CREATE INDEX turns_by_message ON turns (message) WHERE message != '';
CREATE INDEX merged_turns ON turns (merged_into) WHERE merged_into > 0;
CREATE INDEX turns_on_screen ON turns (state) WHERE shown != '';
CREATE INDEX open_turns ON turns (state) WHERE state IN ('queued', 'running', 'parked');

CREATE TABLE usage (
    day TEXT NOT NULL,
    agent TEXT NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    PRIMARY KEY (day, agent)
) WITHOUT ROWID;

-- One insert charges a day and a turn together. Amounts may be negative, to correct an estimate.
CREATE VIEW charges (day, agent, turn, prompt, output) AS SELECT '', '', 0, 0, 0 WHERE 0;
CREATE TRIGGER charge INSTEAD OF INSERT ON charges BEGIN
    INSERT INTO usage VALUES (new.day, new.agent, new.prompt, new.output) ON CONFLICT DO UPDATE
    SET prompt_tokens = prompt_tokens + new.prompt, output_tokens = output_tokens + new.output;
    UPDATE turns
    SET prompt_tokens = prompt_tokens + new.prompt, output_tokens = output_tokens + new.output
    WHERE id = new.turn;
END;

-- A place is a thread, channel, category, role or server. NULL leaves the choice to a wider one.
CREATE TABLE bindings (
    place TEXT PRIMARY KEY,
    activation TEXT,
    agent TEXT,
    threads INTEGER
) WITHOUT ROWID;

-- What `agenthub send` leaves for the running team.
CREATE TABLE inbox (
    id TEXT PRIMARY KEY,
    at REAL NOT NULL,
    channel TEXT NOT NULL,
    text TEXT NOT NULL,  -- '' once it is delivered or refused
    message TEXT NOT NULL DEFAULT '',  -- the one that shows it in the channel
    outcome TEXT  -- NULL while it waits, '' once accepted, else why it was refused
);
