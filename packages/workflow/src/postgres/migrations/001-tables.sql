-- Inputs, results and headers are text that the codec wrote. Postgres never parses them.

-- A run as it was started. Never updated.
create table runs (
  id text collate "C" primary key,
  name text collate "C" not null,
  parent text collate "C",
  created_at timestamptz not null,
  envelope text not null,
  input text not null
);

-- What changes while a run is open. Kept narrow, and deleted at the run's end.
create table open_runs (
  id text collate "C" primary key,
  name text collate "C" not null,
  parent text collate "C",
  -- Null while it is suspended with no deadline.
  due_at timestamptz,
  -- The claim.
  worker text collate "C",
  token bigint,
  claims integer not null default 0,
  attempt integer not null default 1,
  crashes integer not null default 0,
  suspect boolean not null default false,
  suspended boolean not null default false,
  -- A wait may have been answered since the worker that holds the run last looked.
  woken boolean not null default false
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);

create index open_runs_due on open_runs (name, suspect, due_at) where worker is null and due_at is not null;
create index open_runs_held on open_runs (worker) where worker is not null;

create sequence shelf;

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

-- What each of a run's operations came to, in the order that the handler is told. Only the run's holder appends.
create table history (
  run text collate "C" not null,
  position integer not null,
  name text not null,
  kind text not null,
  attempt integer not null,
  status text not null,
  event bigint,
  recorded_at timestamptz not null default now(),
  value text not null,
  primary key (run, position)
);

create index history_consumed on history (run, event) where event is not null;

-- Operations that have begun and wait for a deadline, an event or a child.
create table waits (
  run text collate "C" not null,
  name text collate "C" not null,
  kind text not null,
  attempt integer not null,
  deadline timestamptz,
  child text collate "C",
  -- An event must have all these tags, and be emitted after `since`.
  tags text[] collate "C",
  since timestamptz,
  primary key (run, name)
);

create index waits_for_events on waits ((tags[1])) where tags is not null;

-- An event has a tag for its name, and one for each top-level scalar of its payload.
create table events (
  key bigint generated always as identity primary key,
  id text collate "C" not null,
  name text collate "C" not null,
  emitted_at timestamptz not null,
  tags text[] collate "C" not null,
  envelope text not null,
  payload text not null
);

create table event_tags (
  tag text collate "C" not null,
  emitted_at timestamptz not null,
  event bigint not null,
  primary key (tag, emitted_at, event)
);

create table workers (
  id text collate "C" primary key,
  names text[] not null,
  beat_at timestamptz not null,
  -- Its dedicated connection was there at its last beat.
  verified boolean not null,
  -- When another worker first found it missing.
  missed_at timestamptz
);

-- The latest reply on each line of calls, for a resend.
create table receipts (
  line text collate "C" primary key,
  number bigint not null,
  written_at timestamptz not null,
  reply jsonb not null
) with (fillfactor = 50);
