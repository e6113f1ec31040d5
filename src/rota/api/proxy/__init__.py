"""Proxies tasks' HTTP ports. Each port has its own origin, so its pages cannot use another's rights."""
