"""Turns submissions into jobs: `submit` is the entry, `validation` checks them, and `commit` stores them."""
