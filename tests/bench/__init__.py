"""Races kernsmith against other libraries. README.md has the method."""
