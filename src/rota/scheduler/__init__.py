"""Decides which jobs start, on which nodes, and why the others wait. It does no I/O and reads no clock.

`policy` is one scheduling cycle. It orders jobs with `queueing`, finds nodes with `placement`, protects
blocked jobs with `backfill`, and picks the jobs to stop in `preemption.victims`.
"""
