"""Lists and counts jobs. For most filters, the time that this takes does not grow with history."""
