-- Every function that the client calls finds its tables whatever the session's search path. Its plans are made
-- once and always use the indexes: a queue's tables swing between empty and huge faster than statistics follow.
do $$
declare
  entry regprocedure;
begin
  for entry in
    select oid from pg_proc
    where pronamespace = (select oid from pg_namespace where nspname = current_schema()) and proargnames = '{args}'
  loop
    execute format(
      'alter function %s set search_path = %I, pg_temp set plan_cache_mode = force_generic_plan set jit = off '
      'set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off',
      entry, current_schema()
    );
  end loop;
end $$;
