-- The keys of the checklist items that an agent's push added or reworded.
CREATE TABLE agents_items (key TEXT PRIMARY KEY) WITHOUT ROWID;
