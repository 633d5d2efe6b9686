-- Inputs, results and headers are text that the codec wrote. Postgres never parses them.

-- A run as it was started.
create table runs (
  id text collate "C" primary key,
  name text collate "C" not null,
  parent text collate "C",
  key text collate "C" not null,
  priority smallint not null,
  created_at timestamptz not null,
  -- One for each top-level scalar of its metadata.
  tags text[] collate "C",
  envelope text not null,
  input text not null
);

create index runs_by_time on runs (created_at);
create index runs_by_key on runs (key, created_at) where key <> '';
create index runs_by_parent on runs (parent) where parent is not null;
create index runs_by_tag on runs using gin (tags) where tags is not null;

-- What changes while a run is open. Kept narrow, and deleted at the run's end.
create table open_runs (
  id text collate "C" primary key,
  name text collate "C" not null,
  key text collate "C" not null,
  -- The priority, negated.
  rank smallint not null,
  created_at timestamptz not null,
  -- Null while it is suspended with no deadline.
  due_at timestamptz,
  -- It has a key or a priority, so once it is due it is `lined`: found by those, and no longer by its time.
  ranked boolean not null,
  lined boolean not null,
  suspended boolean not null default false,
  -- It waits for a retry or an undo, and so holds up those behind it if its key is ordered.
  retrying boolean not null default false,
  -- The claim.
  worker text collate "C",
  token bigint,
  -- For a run with a key: where its claim stands among all such claims.
  serial bigint,
  claims integer not null default 0,
  attempt integer not null default 1,
  crashes integer not null default 0,
  suspect boolean not null default false,
  -- A wait may have been answered since a worker last looked.
  wake_at timestamptz,
  -- Set until it has begun.
  expires_at timestamptz,
  -- 'unique:' or 'debounce:', and a hash.
  identity text collate "C",
  -- The run that waits for it. That one is woken `patience` ms after this ends, or when its whole brood has.
  parent text collate "C",
  brood text collate "C",
  patience integer,
  -- It has begun a step that has an undo.
  undoable boolean not null default false,
  -- 'cancelled' or 'failed', once that is settled. `undoing` says that the claim was made after.
  ending text,
  undoing boolean not null default false
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);

create index open_runs_due on open_runs (name, ranked, suspended, due_at) where worker is null and not lined and due_at is not null;
-- With `due_at` in the index, a look from a floor passes over dead rows without fetching them.
create index open_runs_lines on open_runs (name, suspended, rank, key, created_at, due_at) where lined;
create index open_runs_lined on open_runs (name, suspended, due_at) where lined and worker is null;
create index open_runs_order on open_runs (name, key, created_at) where key <> '' and (lined or retrying);
create index open_runs_held on open_runs (worker) where worker is not null;
create index open_runs_busy on open_runs (name, serial) where worker is not null and serial is not null;
create index open_runs_expiry on open_runs (expires_at) where expires_at is not null and worker is null;
create index open_runs_broods on open_runs (parent, brood) where parent is not null;
create unique index open_runs_identity on open_runs (identity) where identity is not null;

-- How a run will end once its undos are done. It outlasts a dead letter in the middle of them.
create table undoings (
  id text collate "C" primary key,
  ending text not null,
  attempt integer,
  culprit text,
  value text
);

-- A bell's next value is 1 while a worker wants to hear of the next write. A sequence takes no lock and leaves no dead rows.
create sequence work_bell;
create sequence dispatch_bell;
create sequence outbox_bell;
-- The bells that a transaction is to ring when it commits.
create unlogged table knocks (topic text not null) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- Setting it is the least write that makes a commit wait for the disk. It follows a commit, so no role may be refused.
create sequence flushes;
grant update on sequence flushes to public;

create sequence shelf;
create sequence serials;
-- Counts the runs that have ever completed, with no row for all workers to contend for.
create sequence completions;

create table outcomes (
  id text collate "C" primary key,
  status text not null,
  ended_at timestamptz not null,
  attempt integer not null,
  -- For a failed run: its place among the dead letters, and the step whose error ended it.
  shelved bigint,
  culprit text,
  value text not null
);

create index outcomes_dead on outcomes (shelved) where shelved is not null;
create index outcomes_by_time on outcomes ((shelved is null), ended_at);

-- What each of a run's operations came to, in the order that the handler is told. Only the run's holder appends.
create table history (
  run text collate "C" not null,
  position integer not null,
  name text not null,
  kind text not null,
  attempt integer not null,
  status text not null,
  branch text,
  event bigint,
  recorded_at timestamptz not null default now(),
  -- In milliseconds.
  took bigint,
  value text not null,
  primary key (run, position)
);

create index history_consumed on history (run, event) where event is not null;

-- Operations that have begun and wait for a deadline, an event or a run. The first branch to be answered wins.
create table waits (
  run text collate "C" not null,
  name text collate "C" not null,
  branch text collate "C" not null,
  kind text not null,
  attempt integer not null,
  began_at timestamptz not null,
  deadline timestamptz,
  -- The run whose end it waits for, and whether that is a child of its own.
  target text collate "C",
  owned boolean not null,
  -- An event must have all these tags, and be emitted after `since`.
  tags text[] collate "C",
  since timestamptz,
  -- For people to read: the name of the signal or event, and the encoded fields that an event must match.
  signal text,
  event_name text,
  match text,
  primary key (run, name, branch)
);

create index waits_for_events on waits ((tags[1])) where tags is not null;
create index waits_for_runs on waits (target) where target is not null;

-- What a run last published. `version` is how far into its history the handler was.
create table states (
  id text collate "C" primary key,
  version integer not null,
  value text not null
);

-- An event has a tag for its name, and one for each top-level scalar of its payload. A signal is an event for one
-- `run`, with a tag for the two together.
create table events (
  key bigint generated always as identity primary key,
  run text collate "C" not null,
  name text collate "C" not null,
  id text collate "C" not null,
  emitted_at timestamptz not null,
  tags text[] collate "C" not null,
  envelope text not null,
  payload text not null,
  -- A hash of its name and id, which with the run's could be too long for an index.
  identity text collate "C" not null,
  unique (run, identity)
);

create table event_tags (
  tag text collate "C" not null,
  emitted_at timestamptz not null,
  event bigint not null,
  primary key (tag, emitted_at, event)
);

-- The workflows that an event starts, and the events that a worker has yet to start them for.
create table triggers (
  event text collate "C" not null,
  workflow text collate "C" not null,
  declared_at timestamptz not null,
  primary key (event, workflow)
);

create table deliveries (
  workflow text collate "C" not null,
  event bigint not null,
  name text collate "C" not null,
  primary key (workflow, name, event)
);

create index deliveries_by_event on deliveries (event);

-- What a transaction could not do itself without holding or waiting for locks. Any worker does it after the commit.
create table nudges (
  number bigint generated always as identity primary key,
  -- 'event': wake those who wait for `event`. 'watch': wake `run` if `target` has ended. 'cancel': cancel `target`.
  kind text not null,
  run text collate "C",
  target text collate "C",
  event bigint
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- What relays are to do in other stores. 'send' and 'call' deliver `text` under `token`, and 'cancel' stops a call.
create table outbox (
  number bigint generated always as identity primary key,
  destination text collate "C" not null,
  queue text collate "C" not null,
  kind text not null,
  token text collate "C" not null,
  due_at timestamptz not null default '-infinity',
  -- Null until a relay has first taken it.
  leased_until timestamptz,
  text text not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);

create index outbox_by_destination on outbox (destination, number);
create index outbox_calls on outbox (token) where kind = 'call';

-- The jobs that runs have called, until their answers are in the history.
create table calls (
  run text collate "C" not null,
  name text collate "C" not null,
  id text collate "C" not null unique,
  -- Where the job is found, as JSON.
  sent text not null,
  destination text not null,
  queue text not null,
  status text,
  answered_at timestamptz,
  value text,
  primary key (run, name)
);

-- Tells this schema from one of the same name in another database, whose runs may call the same queue.
create table holder (id uuid primary key);
insert into holder values (gen_random_uuid());

create table throttles (
  identity text collate "C" primary key,
  run text collate "C" not null,
  until timestamptz not null
);

create index throttles_by_time on throttles (until);

-- The claims that count against a rate, with a running total for each scope.
create table starts (
  scope text collate "C" not null,
  started_at timestamptz not null,
  total bigint not null,
  count integer not null,
  until timestamptz not null,
  primary key (scope, started_at, total)
);

create index starts_by_time on starts (until);

-- Times are in epoch milliseconds. `visible_at` is `next_at`, or the end of a lease.
create table schedules (
  name text collate "C" primary key,
  timing text not null,
  template text not null,
  next_at bigint not null,
  visible_at bigint not null
);

create index schedules_due on schedules (visible_at);

create table workers (
  id text collate "C" primary key,
  queue text not null,
  names text[] not null,
  host text not null,
  pid integer not null,
  beat_at timestamptz not null,
  -- Its dedicated connection was there at its last beat.
  verified boolean not null,
  -- When another worker first found it missing.
  missed_at timestamptz,
  -- { rules, limits }, for people to read.
  about jsonb
);

-- What no worker may claim. `kind` is 'all', 'name' or 'key'.
create table pauses (
  kind text not null,
  value text collate "C" not null,
  primary key (kind, value)
);

-- The latest reply on each line of calls, for a resend.
create table receipts (
  line text collate "C" primary key,
  number bigint not null,
  written_at timestamptz not null,
  reply jsonb not null
) with (fillfactor = 50);

-- A run on its way in: a NewWork with its Placement, and where it stood in its batch.
create type new_run as (
  id text, name text, envelope text, body text, tags text[],
  delay numeric, "runAt" numeric, "expiresIn" numeric, priority integer, key text, dedupe text, identity text, period numeric,
  parent text, brood text, patience integer,
  place integer, created_at timestamptz
);

-- What came due before `floor` is left for the next sweep.
create type claim_source as (name text collate "C", resumes boolean, plain boolean, rank integer, floor timestamptz);
