"""Public data sets: readers, fixed splits and downloads."""
