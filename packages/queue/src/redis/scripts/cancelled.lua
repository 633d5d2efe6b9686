-- Gives those of args.ids that args.worker has lost because they were cancelled or deleted.

local ids = {}
for _, id in ipairs(args.ids) do ids[#ids + 1] = was_cancelled(args.worker, id) and id or nil end
return ids
