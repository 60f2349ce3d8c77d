"""Latchwork in FastAPI, Starlette, Django, Flask and Celery. Each is an extra of that name."""
