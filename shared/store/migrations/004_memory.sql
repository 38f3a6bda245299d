-- Conversations in the order they arrived, so that a running team reads only the new ones.
CREATE TABLE arrivals (seq INTEGER PRIMARY KEY AUTOINCREMENT, conversation TEXT NOT NULL UNIQUE);
CREATE TRIGGER conversation_arrives AFTER INSERT ON conversations BEGIN
    INSERT INTO arrivals VALUES (NULL, new.id);
END;
CREATE TRIGGER conversation_moves AFTER UPDATE OF kind, server, parent, person ON conversations BEGIN
    DELETE FROM arrivals WHERE conversation = old.id;
    INSERT INTO arrivals VALUES (NULL, new.id);
END;
CREATE TRIGGER conversation_leaves AFTER DELETE ON conversations BEGIN
    DELETE FROM arrivals WHERE conversation = old.id;
END;

CREATE INDEX dms_by_person ON conversations (person) WHERE kind = 'dm';
CREATE INDEX notes ON messages (conversation, seq) WHERE id GLOB 'note:*';

-- A row means that the person knows of /share-dms.
CREATE TABLE sharing (person TEXT PRIMARY KEY, shares INTEGER NOT NULL) WITHOUT ROWID;

-- What a DM drew on: any reply in it whose seq is above `after` may quote that source.
CREATE TABLE drawn (
    dm TEXT NOT NULL,
    source TEXT NOT NULL,
    after INTEGER NOT NULL,
    PRIMARY KEY (dm, source)
) WITHOUT ROWID;
-- A reply that no turn in this store wrote, such as an imported one, may quote anything.
CREATE TRIGGER reply_of_unknown_origin AFTER INSERT ON messages
WHEN new.voice = 'agent' AND new.turn = 0 BEGIN
    INSERT INTO drawn SELECT id, '', new.seq - 1 FROM conversations
    WHERE id = new.conversation AND kind = 'dm'
        AND NOT EXISTS (SELECT 1 FROM drawn WHERE dm = new.conversation AND source = '');
END;

-- When a message was last found unchanged in Discord's history.
CREATE TABLE checked (message TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;

-- What `forget` erased is still in Discord, where catch-up and old history would find it again.
-- '' stands for any person or any conversation.
CREATE TABLE forgotten (person TEXT NOT NULL, conversation TEXT NOT NULL, before REAL NOT NULL);
CREATE INDEX forgotten_by_time ON forgotten (before);
CREATE TRIGGER stays_forgotten BEFORE INSERT ON messages
WHEN EXISTS (
    SELECT 1 FROM forgotten f CROSS JOIN conversations c
    WHERE f.before > new.at AND c.id = new.conversation
        AND c.kind IN ('channel', 'thread', 'private_thread', 'dm')
        AND f.person IN ('', new.author, c.person) AND f.conversation IN ('', c.id, c.parent)
) BEGIN
    SELECT RAISE(IGNORE);
END;

-- An edit can take an attachment away, and what was read out of it must go too.
CREATE TRIGGER attachments_changed AFTER UPDATE OF attachments ON messages
WHEN new.attachments != old.attachments BEGIN
    DELETE FROM attachment_texts WHERE message = old.id;
END;
