"""The Python SDK. Every command pays for its imports, so it loads what is heavy only when needed."""
