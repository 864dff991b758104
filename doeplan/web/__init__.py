"""The web app and its HTTP API. It stores studies and presents what the Python API returns."""
