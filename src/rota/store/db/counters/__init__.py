"""Triggers derive these tables from `jobs`, in the transaction that changes it, for `listing` to read."""
