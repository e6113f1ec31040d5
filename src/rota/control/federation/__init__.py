"""Runs jobs together with other sites. `rota.peering` is the transport underneath.

`sites` pairs with peers, `projects` keeps their shared projects in step, and `jobs` offers and admits jobs.
`runtime` sends and receives the messages, and `runtime.handlers` applies each one.
"""
