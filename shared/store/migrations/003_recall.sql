-- Recall's indexes. Triggers keep them in step with `messages`, whichever process writes.

-- A short number for each conversation, and how many of its messages are indexed.
CREATE TABLE places (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL
);

-- Every name that an author has spoken under.
CREATE TABLE speakers (
    speaker INTEGER PRIMARY KEY AUTOINCREMENT,
    author TEXT NOT NULL,
    name TEXT NOT NULL,
    UNIQUE (author, name)
);

-- A rowid is a key, `seq << 24 | place`, so that a scope filters hits without reading a message.
-- The tags are '@' and the speaker, '#' and the UTC day, and '##' and that day's block of 32.
CREATE VIRTUAL TABLE words USING fts5 (
    terms, tags, detail = none, columnsize = 0, tokenize = "ascii tokenchars '@#_'"
);

CREATE TABLE unembedded (seq INTEGER PRIMARY KEY);

CREATE TABLE vectors (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,  -- a reader loads what is past the last one it saw
    key INTEGER NOT NULL UNIQUE,
    signs BLOB NOT NULL,  -- one bit a dimension
    vector BLOB NOT NULL  -- one byte a dimension
);
CREATE INDEX vector_signs ON vectors (serial, key, signs);

-- What an unfinished import has added so far, so that it can be taken back.
CREATE TABLE importing (first INTEGER PRIMARY KEY, last INTEGER NOT NULL);

-- Inserting a seq here indexes that message. terms() is a function of the connection.
CREATE VIEW to_index (seq) AS SELECT NULL;
CREATE TRIGGER index_message INSTEAD OF INSERT ON to_index BEGIN
    INSERT INTO places SELECT NULL, conversation, 0 FROM messages m WHERE seq = new.seq
        AND NOT EXISTS (SELECT 1 FROM places WHERE conversation = m.conversation);
    INSERT INTO speakers SELECT NULL, author, author_name FROM messages m WHERE seq = new.seq
        AND NOT EXISTS (SELECT 1 FROM speakers WHERE author = m.author AND name = m.author_name);
    INSERT INTO words (rowid, terms, tags)
        SELECT seq << 24 | place,
            terms(text || iif(attachments = '', '', (
                SELECT ' ' || group_concat(json_extract(value, '$[0]'), ' ')
                FROM json_each(attachments)
            ))),
            printf('@%d #%d ##%d', speaker, at / 86400, at / 86400 / 32)
        FROM messages m JOIN places USING (conversation)
        JOIN speakers s ON s.author = m.author AND s.name = m.author_name WHERE seq = new.seq;
    INSERT INTO unembedded VALUES (new.seq);
    UPDATE places SET size = size + 1
        WHERE conversation = (SELECT conversation FROM messages WHERE seq = new.seq);
END;

CREATE VIEW to_unindex (seq, conversation) AS SELECT NULL, NULL;
CREATE TRIGGER unindex_message INSTEAD OF INSERT ON to_unindex BEGIN
    DELETE FROM words WHERE rowid =
        (SELECT new.seq << 24 | place FROM places WHERE conversation = new.conversation);
    DELETE FROM vectors WHERE key BETWEEN new.seq << 24 AND new.seq << 24 | 0xFFFFFF;
    DELETE FROM unembedded WHERE seq = new.seq;
    UPDATE places SET size = size - 1 WHERE conversation = new.conversation;
    -- A count of removals, so that a scrub can tell whether more came while it worked.
    INSERT INTO state VALUES ('unscrubbed', 1) ON CONFLICT DO UPDATE SET value = value + 1;
END;

CREATE TRIGGER message_added AFTER INSERT ON messages WHEN new.voice != 'system' BEGIN
    INSERT INTO to_index VALUES (new.seq);
END;

CREATE TRIGGER message_changed
AFTER UPDATE OF text, attachments, conversation, author, author_name, voice, at ON messages BEGIN
    INSERT INTO to_unindex SELECT old.seq, old.conversation WHERE old.voice != 'system';
    INSERT INTO to_index SELECT new.seq WHERE new.voice != 'system';
END;

CREATE TRIGGER message_deleted AFTER DELETE ON messages BEGIN
    INSERT INTO to_unindex VALUES (old.seq, iif(old.voice = 'system', NULL, old.conversation));
END;

INSERT INTO to_index SELECT seq FROM messages WHERE voice != 'system';
