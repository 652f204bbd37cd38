"""Rows in batches, so that memory does not grow with their number.

A *source* feeds checked batches to a *sink*. One pass fills a `holdout.Reservoir` with the rows to
fit and search on; another takes a `census.Census` of the result on all the rest.
"""
