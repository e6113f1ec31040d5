"""Sends messages to peers (`outbox`), receives theirs (`inbox`) and applies them (`handlers`)."""
