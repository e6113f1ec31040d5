"""Tables that triggers derive from `jobs`, in the transaction that changes it, for `listing` to read."""
