-- Gives the status of the job args.id, or false if there is none.

expire({ args.id })
return status_of(args.id)
