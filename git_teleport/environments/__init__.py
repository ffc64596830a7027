"""The near end of a job: reaching the places where jobs run.

tests/jobs/contract.py holds each kind to the same promises.
"""
