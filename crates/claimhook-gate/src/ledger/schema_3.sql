-- The runners' leases. Of the rows with one branch and key, the first holds it and the others wait.
CREATE TABLE leases (
    id INTEGER PRIMARY KEY,
    branch TEXT NOT NULL,
    key TEXT NOT NULL,
    pusher TEXT NOT NULL,
    holder TEXT NOT NULL,
    host TEXT NOT NULL,
    renewed INTEGER NOT NULL,
    UNIQUE (branch, key, pusher, holder)
);

-- What runners have reported of their attempts, as JSON.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    branch TEXT NOT NULL,
    pusher TEXT NOT NULL,
    holder TEXT NOT NULL,
    name TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (pusher, holder, name)
);
