"""Connects Salt to the idalloc command, which makes every decision about IDs."""
