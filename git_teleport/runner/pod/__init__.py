"""The programs in a Kubernetes Pod.

A job's Pod has two containers. One runs the job. The other, its keeper, outlives whatever kills
that one, and is where clients connect. A desk is a Pod with no job, for reaching a volume claim.
"""
