-- A fingerprint of the text of each checklist item that an agent's push added or reworded.
CREATE TABLE agents_items (wording TEXT PRIMARY KEY) WITHOUT ROWID;

-- The examiner's objections that later work on an item must pass, as JSON. `work` is a digest of the
-- work that was examined, and `told` names the first push that was rejected for it.
CREATE TABLE objections (id INTEGER PRIMARY KEY, item TEXT NOT NULL, work TEXT NOT NULL, told TEXT, objection TEXT NOT NULL);
