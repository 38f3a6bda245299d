CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    server TEXT NOT NULL,
    parent TEXT NOT NULL,
    person TEXT NOT NULL,
    agent TEXT NOT NULL,
    fresh_at REAL NOT NULL DEFAULT 0  -- /new: the window starts here
) WITHOUT ROWID;

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so that indexes can refer to it
    id TEXT NOT NULL UNIQUE,
    conversation TEXT NOT NULL,
    author TEXT NOT NULL,
    author_name TEXT NOT NULL,
    voice TEXT NOT NULL,
    at REAL NOT NULL,
    text TEXT NOT NULL,
    reply_to TEXT NOT NULL,
    edited REAL NOT NULL,
    attachments TEXT NOT NULL,  -- JSON, or '' for none
    turn INTEGER NOT NULL
);
CREATE INDEX messages_in_order ON messages (conversation, at);
CREATE INDEX messages_by_turn ON messages (turn) WHERE turn > 0;

-- Deleted messages, so that a late event or a catch-up cannot bring one back.
CREATE TABLE erased (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- The text read out of attachments, whose links expire.
CREATE TABLE attachment_texts (
    message TEXT NOT NULL REFERENCES messages (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (message, position)
);
