"""What a person should be told, and how often."""
