"""Answers as tables and files. Nothing here is imported until it is used."""
