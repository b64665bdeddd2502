"""Alerts as sentences, sent to mail and chat services through Apprise."""
