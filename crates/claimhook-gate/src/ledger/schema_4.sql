-- A fingerprint of the text of each checklist item that an agent's push added or reworded.
CREATE TABLE agents_items (wording TEXT PRIMARY KEY) WITHOUT ROWID;
