"""The local web page that `skillmem ui` serves."""
