-- args: call, placements

return once(function() return add_jobs(args.placements) end)
