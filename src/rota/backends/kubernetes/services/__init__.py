"""Runs services. A Deployment makes pods that are held back, and each replica claims one."""
