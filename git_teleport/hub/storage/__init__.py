"""Where a hub keeps its data: a database, and blobs on disk or in S3."""
