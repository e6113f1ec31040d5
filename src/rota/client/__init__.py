"""Implements the Python SDK. Every command imports it, so it loads heavy libraries only on first use."""
