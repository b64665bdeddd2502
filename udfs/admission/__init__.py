"""Which records are fixes: the rules that need no state and no clock, shared by files and messages."""
