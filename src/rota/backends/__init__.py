"""Where tasks run. A backend starts and stops them and reports facts; it decides no state."""
