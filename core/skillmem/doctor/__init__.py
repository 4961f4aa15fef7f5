"""The checks behind `skillmem doctor`."""
