"""Jobs that run by the clock. The hub shares `timetable`, `rules` and `fired_jobs`."""
