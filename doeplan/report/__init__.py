"""Presenting results: terminal text, figures and HTML pages."""
