"""Run by Django's own test runner, which test_django.py starts."""
