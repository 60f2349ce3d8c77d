"""Rate limits. Their `Decision` stays a level up, where stored pickles look for it."""
