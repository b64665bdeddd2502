"""What the topics say, in an embedded database. It can be deleted at any time, and is then built again."""
