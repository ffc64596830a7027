"""`watch`: sending work once it has settled, fetching news ahead, and following it."""
