"""Queues, their deliveries and their dead letters."""
