"""What the stages after TRACK share: how items reach them, and in what order they are taken."""
