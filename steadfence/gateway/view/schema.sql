-- Times are epoch milliseconds. A shared fence's owner is ''.

-- For each partition: the next offset to read, and the first from which the journal is whole.
CREATE TABLE positions (
    stream TEXT, partition INTEGER, next INTEGER, floor INTEGER, read_at INTEGER, PRIMARY KEY (stream, partition)
) WITHOUT ROWID;

-- Each output record, once, though the job writes it again after a crash.
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT, partition INTEGER, offset INTEGER, digest BLOB UNIQUE,
    issued_at INTEGER, device_id TEXT, person_id TEXT, friend_id TEXT, recipient TEXT, fence_id TEXT, owner TEXT,
    visit_id TEXT, data TEXT
);
CREATE INDEX journal_place ON journal (stream, partition, offset);
CREATE INDEX journal_stream ON journal (stream, seq);
CREATE INDEX journal_device ON journal (device_id, stream);
CREATE INDEX journal_person ON journal (person_id) WHERE person_id IS NOT NULL;
CREATE INDEX journal_visit ON journal (visit_id) WHERE visit_id IS NOT NULL;

-- The recent visits as the job gave them. One that goes on ends at 2^61. Lists of visits come from the history.
CREATE TABLE visits (
    visit_id TEXT PRIMARY KEY, device_id TEXT, person_id TEXT, fence_id TEXT, owner TEXT, starts_at INTEGER,
    ends_at INTEGER
) WITHOUT ROWID;
CREATE INDEX visits_time ON visits (starts_at);
CREATE INDEX visits_open ON visits (starts_at) WHERE ends_at = 2305843009213693952;
CREATE INDEX visits_device ON visits (device_id, starts_at);
CREATE INDEX visits_fence ON visits (fence_id, owner, starts_at);
CREATE INDEX visits_person ON visits (person_id, starts_at) WHERE person_id IS NOT NULL;

CREATE TABLE inside (
    fence_id TEXT, owner TEXT, device_id TEXT, person_id TEXT, visit_id TEXT, since TEXT, cause TEXT,
    PRIMARY KEY (fence_id, owner, device_id)
) WITHOUT ROWID;
CREATE INDEX inside_device ON inside (device_id);
CREATE INDEX inside_person ON inside (person_id) WHERE person_id IS NOT NULL;

CREATE TABLE near (
    person_id TEXT, friend_id TEXT, is_near INTEGER, distance_m INTEGER, ts TEXT, issued_at INTEGER,
    PRIMARY KEY (person_id, friend_id)
) WITHOUT ROWID;

-- `person_id` is whose the position is, and `holder` whose the device is now. They differ after a hand-over.
-- `inside` counts in each of a device's events with a seq below inside_seq.
CREATE TABLE devices (
    device_id TEXT PRIMARY KEY, person_id TEXT, ts INTEGER, lat REAL, lon REAL, accuracy_m REAL,
    received_at INTEGER, signal TEXT, signal_at INTEGER, inside_seq INTEGER, seen_at INTEGER, holder TEXT
) WITHOUT ROWID;
CREATE INDEX devices_person ON devices (person_id) WHERE person_id IS NOT NULL;

CREATE INDEX devices_holder ON devices (holder) WHERE holder IS NOT NULL;

-- What `udfs.custody` needs of each device: its rows in the roster, and each change in whose its fixes were.
CREATE TABLE tenures (device_id TEXT, is_listed INTEGER, since INTEGER, person_id TEXT, named_on INTEGER);
CREATE INDEX tenures_device ON tenures (device_id, since);
CREATE INDEX tenures_person ON tenures (person_id);

-- A ring of each device's recent fixes: a new one takes the slot of an old one.
CREATE TABLE tracks (
    device_id TEXT, slot INTEGER, ts INTEGER, lat REAL, lon REAL, accuracy_m REAL, person_id TEXT,
    PRIMARY KEY (device_id, slot)
) WITHOUT ROWID;

-- Every version, until the next one starts. `features` is the GeoJSON as it was logged, and NULL for a removal.
CREATE TABLE fences (
    owner TEXT, fence_id TEXT, starts_at INTEGER, ends_at INTEGER, west REAL, south REAL, east REAL, north REAL,
    features TEXT, record BLOB, PRIMARY KEY (owner, fence_id, starts_at)
);
CREATE TABLE links (a TEXT, b TEXT, record BLOB, PRIMARY KEY (a, b)) WITHOUT ROWID;
CREATE INDEX links_b ON links (b);
CREATE TABLE invitations (sender TEXT, recipient TEXT, record BLOB, PRIMARY KEY (sender, recipient)) WITHOUT ROWID;
CREATE INDEX invitations_recipient ON invitations (recipient);
CREATE TABLE pauses (person_id TEXT PRIMARY KEY, since INTEGER) WITHOUT ROWID;
CREATE TABLE roster (device_id TEXT PRIMARY KEY, name TEXT, person_id TEXT, record BLOB) WITHOUT ROWID;
CREATE INDEX roster_person ON roster (person_id);
CREATE TABLE appointments (id TEXT, device_id TEXT, record BLOB, PRIMARY KEY (id, device_id)) WITHOUT ROWID;
CREATE INDEX appointments_device ON appointments (device_id);
-- Every edit of an appointment, since a past visit goes by those of its own time.
CREATE TABLE bookings (device_id TEXT, id TEXT, fence_id TEXT, opens_at INTEGER, due_at INTEGER, edited_at INTEGER, record BLOB);
CREATE INDEX bookings_due ON bookings (device_id, due_at);
CREATE INDEX bookings_id ON bookings (device_id, id);
CREATE INDEX bookings_edit ON bookings (edited_at);
-- How many records of each kind have been taken in. A page that sees one rise knows to load that kind again.
CREATE TABLE revisions (kind TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID;
CREATE TABLE settings (starts_at INTEGER PRIMARY KEY, record BLOB);

-- Nothing of theirs from before `at` is taken in again. The kinds are in forgotten.py.
CREATE TABLE forgotten (kind TEXT, id TEXT, at INTEGER, PRIMARY KEY (kind, id)) WITHOUT ROWID;

CREATE TABLE tokens (
    id TEXT PRIMARY KEY, digest TEXT UNIQUE, scope TEXT, subject TEXT, name TEXT, made_at TEXT, person_id TEXT
) WITHOUT ROWID;
CREATE INDEX tokens_subject ON tokens (subject);
