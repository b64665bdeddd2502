"""The stages after TRACK: one position for a person, who is near whom, and what each is told."""
