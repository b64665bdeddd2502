"""Users' files, read into the job's records."""
