"""What people run around the job: the command line, readers, audit, watch, webhooks and the offline tools."""
