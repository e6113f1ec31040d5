"""Carries bytes between sites: their identities, the TLS link that they share, and the tunnel through it."""
