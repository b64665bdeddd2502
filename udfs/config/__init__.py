"""The config topic: its messages, and what they have put in force."""
