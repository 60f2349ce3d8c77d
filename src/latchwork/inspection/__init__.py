"""Who holds what, and who is stuck: what the command line and the console both show."""
