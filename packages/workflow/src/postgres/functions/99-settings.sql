-- Every function that is called from outside finds its tables whatever the session's search path. Those that work
-- calls have their plans made once, and always use the indexes: a queue's tables swing between empty and huge faster
-- than statistics follow. The few that survey whole tables are left to the planner.
do $$
declare
  entry record;
begin
  for entry in
    select oid::regprocedure as signature, proname from pg_proc
    where pronamespace = (select oid from pg_namespace where nspname = current_schema())
      and (proargnames = '{args}' or proname in ('start_workflow', 'answer_knock'))
  loop
    execute format('alter function %s set search_path = %I, pg_temp set jit = off', entry.signature, current_schema());
    continue when entry.proname in ('list_runs', 'count_runs', 'event_horizon');
    execute format(
      'alter function %s set plan_cache_mode = force_generic_plan '
      'set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off',
      entry.signature
    );
  end loop;
end $$;
