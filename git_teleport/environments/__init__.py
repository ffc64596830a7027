"""The places where jobs run. tests/jobs/contract.py holds each to the same promises."""
