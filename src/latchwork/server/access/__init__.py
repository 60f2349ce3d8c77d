"""Who may connect, from where and over what, and what each may do once inside."""
